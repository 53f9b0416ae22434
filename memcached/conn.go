package memcached

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gencache/gencache"
)

const (
	// pipelineDepth is how many commands are sent before their replies are read. The replies must fit the socket's
	// buffer, or both ends would wait to write.
	pipelineDepth = 500
	// maxTTL is the longest that memcached reads as a duration and not as a date.
	maxTTL = 30 * 24 * time.Hour
	// maxValue is the largest item size limit that memcached can be given.
	maxValue = 1 << 30
)

// A conn speaks memcached's text protocol, for one goroutine at a time.
type conn struct {
	socket net.Conn
	r      *bufio.Reader
	w      *bufio.Writer // keeps its first error until Flush
}

func newConn(socket net.Conn) *conn {
	return &conn{socket, bufio.NewReaderSize(socket, 16<<10), bufio.NewWriterSize(socket, 16<<10)}
}

// close may be called from any goroutine, and ends a read or write that is blocked.
func (c *conn) close() { _ = c.socket.Close() }

func (c *conn) send(format string, args ...any) { _, _ = fmt.Fprintf(c.w, format, args...) }

func (c *conn) line() (string, error) {
	line, err := c.r.ReadSlice('\n')
	return string(bytes.TrimRight(line, "\r\n")), err
}

func unexpected(line string) error { return fmt.Errorf("the server said %.100q", line) }

func (c *conn) ping() error {
	return c.pipeline(1, func(int) { c.send("version\r\n") }, func(_ int, reply string) bool {
		return strings.HasPrefix(reply, "VERSION")
	})
}

// get calls found for each of keys that has a value.
func (c *conn) get(keys []string, found func(i int, value []byte)) error {
	c.send("get %s\r\n", strings.Join(keys, " "))
	if err := c.w.Flush(); err != nil {
		return err
	}
	// Values come in the order of the request, without the misses.
	for next := 0; ; next++ {
		line, err := c.line()
		if err != nil || line == "END" {
			return err
		}
		fields := strings.Fields(line) // VALUE key flags size
		if len(fields) != 4 || fields[0] != "VALUE" {
			return unexpected(line)
		}
		misses := slices.Index(keys[next:], fields[1])
		size, err := strconv.Atoi(fields[3])
		if misses < 0 || err != nil || size < 0 || size > maxValue {
			return unexpected(line)
		}
		value := make([]byte, size+len("\r\n"))
		if _, err := io.ReadFull(c.r, value); err != nil {
			return err
		}
		if string(value[size:]) != "\r\n" {
			return unexpected(line)
		}
		next += misses
		found(next, value[:size])
	}
}

// set stores item(i) under keys[i].
func (c *conn) set(keys []string, item func(i int) gencache.RemoteItem) error {
	var tooLarge []string
	err := c.pipeline(len(keys), func(i int) {
		it := item(i)
		c.send("set %s 0 %d %d\r\n", keys[i], seconds(it.TTL), len(it.Value))
		_, _ = c.w.Write(it.Value)
		c.send("\r\n")
	}, func(i int, reply string) bool {
		if strings.HasPrefix(reply, "SERVER_ERROR object too large") {
			tooLarge = append(tooLarge, keys[i])
			return true
		}
		return reply == "STORED"
	})
	if err != nil {
		return err
	}
	// The protocol does not promise that a refused value takes the previous one with it.
	return c.delete(tooLarge)
}

// seconds rounds up and adds one, because memcached's clock ticks once a second: "1" can expire at once.
func seconds(ttl time.Duration) int64 {
	ttl = min(max(ttl, 1), maxTTL-time.Second)
	return int64((ttl-1)/time.Second) + 2
}

func (c *conn) delete(keys []string) error {
	return c.pipeline(len(keys), func(i int) { c.send("delete %s\r\n", keys[i]) }, func(_ int, reply string) bool {
		return reply == "DELETED" || reply == "NOT_FOUND"
	})
}

// pipeline sends n commands whose replies are one line each, and fails at the first reply that is not ok.
func (c *conn) pipeline(n int, send func(i int), ok func(i int, reply string) bool) error {
	for start := 0; start < n; start += pipelineDepth {
		end := min(start+pipelineDepth, n)
		for i := start; i < end; i++ {
			send(i)
		}
		if err := c.w.Flush(); err != nil {
			return err
		}
		for i := start; i < end; i++ {
			reply, err := c.line()
			if err != nil {
				return err
			}
			if !ok(i, reply) {
				return unexpected(reply)
			}
		}
	}
	return nil
}
