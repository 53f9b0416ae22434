package application

import (
	"bufio"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
)

// With this variable set, a program that imports this package is one process of an application.
const settingsVariable = "BENCH_APPLICATION"

// settings tell a process what to run. They travel as JSON.
type settings struct {
	App, Contender string
	DSN, RedisAddr string
	Distance       time.Duration
}

func init() {
	if text := os.Getenv(settingsVariable); text != "" {
		if err := serve(text); err != nil {
			log.Fatal(err)
		}
		os.Exit(0)
	}
}

// A server is a process of the application, as the benchmark sees it. A line on its input asks for its count of
// queries, and the end of its input stops it.
type server struct {
	addr   string
	cmd    *exec.Cmd
	input  io.WriteCloser
	output *bufio.Reader
}

func startServer(what settings) (*server, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(what)
	if err != nil {
		return nil, err
	}
	s := &server{cmd: exec.Command(self)}
	s.cmd.Env = append(os.Environ(), settingsVariable+"="+string(text))
	s.cmd.Stderr = os.Stderr
	if s.input, err = s.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	output, err := s.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := s.cmd.Start(); err != nil {
		return nil, err
	}
	s.output = bufio.NewReader(output)
	if _, err := fmt.Fscanln(s.output, &s.addr); err != nil {
		return nil, errors.Join(err, s.stop())
	}
	return s, nil
}

func (s *server) queries() (n int64, err error) {
	if _, err = fmt.Fprintln(s.input); err == nil {
		_, err = fmt.Fscanln(s.output, &n)
	}
	return n, err
}

func (s *server) stop() error { return errors.Join(s.input.Close(), s.cmd.Wait()) }

// serve is the other side of a server.
func serve(text string) error {
	var what settings
	if err := json.Unmarshal([]byte(text), &what); err != nil {
		return err
	}
	config, err := pgx.ParseConfig(what.DSN)
	if err != nil {
		return err
	}
	var queries queryCounter
	config.Tracer = &queries
	if what.Distance > 0 {
		config.DialFunc = distantDialer(what.Distance)
	}
	a := apps[slices.IndexFunc(apps, func(a *app) bool { return a.name == what.App })]
	handler, err := a.handler(what.Contender, *config, what.RedisAddr)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	go func() { log.Fatal(http.Serve(listener, handler)) }()
	fmt.Println(listener.Addr())
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		fmt.Println(queries.Load())
	}
	return nil
}

func keepConnections(db *sql.DB) *sql.DB {
	db.SetMaxIdleConns(2 * clientCount)
	return db
}

// respond sends a page as JSON, with the versions that it shows or has written.
func respond[P any](w http.ResponseWriter, page *P, v versions) error {
	body, err := json.Marshal(page)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.Header().Set(versionsHeader, string(v))
	_, err = w.Write(body)
	return err
}

// A queryCounter counts every statement that a process sends, those that follow the log included.
type queryCounter struct{ atomic.Int64 }

func (c *queryCounter) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	c.Add(1)
	return ctx
}

func (*queryCounter) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}
