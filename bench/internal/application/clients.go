package application

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// clientCount is the same however many processes share the clients.
const clientCount = 12

// A request is what a client asks for, and as whom.
type request struct {
	method, path string
	viewer       int
}

// A client sends one request after another on one connection. It writes them itself, because net/http's client would
// take as much processor time as the server that it measures.
type client struct {
	conn      net.Conn
	responses *bufio.Reader
	random    *rand.Rand

	latencies []time.Duration
	reads     int
	stale     int
	oldest    time.Duration // of the stale answers
}

// do returns the versions in the response.
func (c *client) do(r request) (string, error) {
	_, err := fmt.Fprintf(c.conn, "%s %s HTTP/1.1\r\nHost: app\r\nViewer: %d\r\n\r\n", r.method, r.path, r.viewer)
	if err != nil {
		return "", err
	}
	response, err := http.ReadResponse(c.responses, nil)
	if err != nil {
		return "", err
	}
	defer response.Body.Close() // reads the body to its end
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body)
		return "", fmt.Errorf("%s: %s", response.Status, text)
	}
	return response.Header.Get(versionsHeader), nil
}

// A crowd is all the clients of one deployment.
type crowd struct {
	traffic
	clients   []*client // those of one server follow each other
	perServer int
	history   history
}

func newCrowd(servers []*server, t traffic) (*crowd, error) {
	c := &crowd{traffic: t, perServer: clientCount / len(servers)}
	c.history.writes = map[string][]answered{}
	for i := range clientCount {
		conn, err := net.Dial("tcp", servers[i/c.perServer].addr) // closed when the server exits
		if err != nil {
			return nil, err
		}
		c.clients = append(c.clients, &client{conn: conn, responses: bufio.NewReader(conn), random: rand.New(rand.NewPCG(1, uint64(i)))})
	}
	return c, nil
}

func (c *crowd) each(work func(i int, cl *client) error) error {
	var running sync.WaitGroup
	errs := make([]error, len(c.clients))
	for i, cl := range c.clients {
		running.Go(func() { errs[i] = work(i, cl) })
	}
	running.Wait()
	return errors.Join(errs...)
}

// warm asks every server for every page once.
func (c *crowd) warm() error {
	return c.each(func(i int, cl *client) (err error) {
		for page := i % c.perServer; page < len(c.pages) && err == nil; page += c.perServer {
			_, err = cl.do(c.pages[page])
		}
		return err
	})
}

// request sends one random request.
func (c *crowd) request(cl *client, writeShare float64) error {
	r := c.next(cl.random, cl.random.Float64() < writeShare)
	sent := time.Now()
	versions, err := cl.do(r)
	answered := time.Now()
	cl.latencies = append(cl.latencies, answered.Sub(sent))
	if r.method == http.MethodPost {
		c.history.wrote(versions, answered)
		return err
	}
	cl.reads++
	if age := c.history.staleness(versions, sent); age > 0 {
		cl.stale++
		cl.oldest = max(cl.oldest, age)
	}
	return err
}

// A result is what the clients saw in one run.
type result struct {
	requests, reads, stale int
	took, p99, oldest      time.Duration
	databaseTime           time.Duration // of its processors
	queries                int64
}

func (r result) perSecond() float64 { return float64(r.requests) / r.took.Seconds() }

func (r result) queriesEach() float64 { return float64(r.queries) / float64(r.requests) }

func (r result) databaseMicros() float64 { return r.databaseTime.Seconds() * 1e6 / float64(r.requests) }

// run keeps every client busy for a time.
func (c *crowd) run(writeShare float64, length time.Duration) (r result, err error) {
	began := time.Now()
	err = c.each(func(_ int, cl *client) error {
		cl.latencies, cl.reads, cl.stale, cl.oldest = cl.latencies[:0], 0, 0, 0
		for {
			if err := c.request(cl, writeShare); err != nil || time.Since(began) > length {
				return err
			}
		}
	})
	r.took = time.Since(began)
	var latencies []time.Duration
	for _, cl := range c.clients {
		latencies = append(latencies, cl.latencies...)
		r.reads, r.stale, r.oldest = r.reads+cl.reads, r.stale+cl.stale, max(r.oldest, cl.oldest)
	}
	slices.Sort(latencies)
	r.requests, r.p99 = len(latencies), latencies[len(latencies)*99/100]
	return r, err
}
