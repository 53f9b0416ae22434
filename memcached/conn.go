package memcached

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/gencache/gencache"
)

const (
	// A server stops reading while it cannot write, so both ends would wait to write if a pipeline had no bounds.
	// The one-line replies to maxPending commands fit a socket's buffer. The reply to a get may not, so the
	// maxGetBytes of requests that are sent with it must.
	maxPending  = 1000
	maxGetBytes = 64 << 10

	// maxLine is the longest get. ElastiCache Serverless refuses one of over 16 KB.
	maxLine = 8000
	// maxTTL is the longest that memcached reads as a duration and not as a date.
	maxTTL = 30 * 24 * time.Hour
	// maxValue is the largest item size limit that memcached can be given.
	maxValue = 1 << 30
)

// A conn speaks memcached's text protocol, for one goroutine at a time. Its commands are pipelined: their results are
// complete only after flush, which also returns their errors.
type conn struct {
	socket net.Conn
	r      *bufio.Reader
	w      *bufio.Writer // keeps its first error until Flush

	pending  []func() error // each reads the reply to a command that has been sent
	getBytes int            // the length of the gets among them
	refused  error          // the first refusal since the last flush
	broken   error          // after any other error, the replies may be out of step with the requests
}

func newConn(socket net.Conn) *conn {
	return &conn{socket: socket, r: bufio.NewReaderSize(socket, 16<<10), w: bufio.NewWriterSize(socket, 16<<10)}
}

// close may be called from any goroutine, and ends a read or write that is blocked.
func (c *conn) close() { _ = c.socket.Close() }

// A refusal is a SERVER_ERROR, as from a server that is full. It fails one command, and the connection goes on.
type refusal string

func (r refusal) Error() string { return fmt.Sprintf("the server said %.100q", string(r)) }

func isRefusal(err error) bool { return errors.As(err, new(refusal)) }

func unexpected(line string) error {
	if strings.HasPrefix(line, "SERVER_ERROR") {
		return refusal(line)
	}
	return fmt.Errorf("the server said %.100q", line)
}

// send adds a command to the pipeline, with its data block if it has one, and the function that reads its reply.
func (c *conn) send(line string, data []byte, receive func() error) {
	if len(c.pending) == maxPending {
		c.receiveAll()
	}
	if c.broken != nil {
		return
	}
	_, _ = c.w.WriteString(line)
	_, _ = c.w.WriteString("\r\n")
	if data != nil {
		_, _ = c.w.Write(data)
		_, _ = c.w.WriteString("\r\n")
	}
	c.pending = append(c.pending, receive)
}

// ask is send for a command whose reply is one line.
func (c *conn) ask(line string, data []byte, accept func(reply string) bool) {
	c.send(line, data, func() error {
		reply, err := c.line()
		if err == nil && !accept(reply) {
			return unexpected(reply)
		}
		return err
	})
}

func (c *conn) receiveAll() {
	if c.broken == nil {
		c.broken = c.w.Flush()
	}
	for _, receive := range c.pending {
		if c.broken != nil {
			break
		}
		if err := receive(); isRefusal(err) {
			c.refused = cmp.Or(c.refused, err)
		} else {
			c.broken = err
		}
	}
	c.pending, c.getBytes = nil, 0
}

// flush completes the commands so far. It returns what broke the connection, or else the first refusal.
func (c *conn) flush() error {
	c.receiveAll()
	err := cmp.Or(c.broken, c.refused)
	c.refused = nil
	return err
}

// reusable reports whether the next reply will belong to the next command.
func (c *conn) reusable() bool { return c.broken == nil && c.r.Buffered() == 0 }

func (c *conn) line() (string, error) {
	line, err := c.r.ReadSlice('\n')
	return string(bytes.TrimRight(line, "\r\n")), err
}

// An entry is what the server has under a key. The zero entry is a miss.
type entry struct {
	value []byte
	cas   string // names this write of the key; only gets returns it
}

// get reads keys with the command "get" or "gets". The result is by key, because a proxy may answer in any order.
func (c *conn) get(command string, keys []string) map[string]entry {
	entries := make(map[string]entry, len(keys))
	for len(keys) > 0 {
		n := 0
		length := len(command)
		for ; n < len(keys) && length+len(keys[n]) < maxLine; n++ {
			length += len(" ") + len(keys[n])
		}
		if c.getBytes+length > maxGetBytes {
			c.receiveAll()
		}
		asked := keys[:n]
		c.send(command+" "+strings.Join(asked, " "), nil, func() error { return c.receiveEntries(asked, entries) })
		c.getBytes += length
		keys = keys[n:]
	}
	return entries
}

func (c *conn) receiveEntries(keys []string, entries map[string]entry) error {
	for _, key := range keys {
		entries[key] = entry{}
	}
	for {
		line, err := c.line()
		if err != nil || line == "END" {
			return err
		}
		fields := strings.Fields(line) // VALUE key flags size [cas]
		if len(fields) < 4 || fields[0] != "VALUE" {
			return unexpected(line)
		}
		_, asked := entries[fields[1]]
		size, err := strconv.Atoi(fields[3])
		if !asked || err != nil || size < 0 || size > maxValue {
			return unexpected(line)
		}
		value := make([]byte, size+len("\r\n"))
		if _, err := io.ReadFull(c.r, value); err != nil {
			return err
		}
		if string(value[size:]) != "\r\n" {
			return unexpected(line)
		}
		e := entry{value: value[:size]}
		if len(fields) > 4 {
			e.cas = fields[4]
		}
		entries[fields[1]] = e
	}
}

// set stores an item under key. If the server does not, it adds the key to rejected. A value that is too large is
// rejected without an error.
func (c *conn) set(key string, item gencache.RemoteItem, rejected *[]string) {
	line := fmt.Sprintf("set %s 0 %d %d", key, seconds(item.TTL), len(item.Value))
	c.ask(line, nonNil(item.Value), func(reply string) bool {
		if reply == "STORED" {
			return true
		}
		*rejected = append(*rejected, key)
		return strings.HasPrefix(reply, "SERVER_ERROR object too large")
	})
}

// nonNil keeps an empty value from being taken for a command without data, which the server would wait for.
func nonNil(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}

// seconds rounds up and adds one, because memcached's clock ticks once a second: "1" can expire at once.
func seconds(ttl time.Duration) int64 {
	ttl = min(max(ttl, 1), maxTTL-time.Second)
	return int64((ttl-1)/time.Second) + 2
}

func (c *conn) delete(keys []string) {
	for _, key := range keys {
		c.ask("delete "+key, nil, func(reply string) bool { return reply == "DELETED" || reply == "NOT_FOUND" })
	}
}
