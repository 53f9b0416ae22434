package memcached

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
)

const (
	maxIdle      = 32                     // connections kept per server
	probeTimeout = 500 * time.Millisecond // a server that takes longer to answer a probe is away
	probeEvery   = 250 * time.Millisecond
)

// A server is a pool of connections to one memcached, and what is known of its health.
//
// A call that fails proves little, as its caller may have had a short deadline, so it only starts a probe. While
// probes fail, calls fail at once and nobody waits for a silent server.
type server struct {
	addr     string
	seed     uint64 // for Remote.home
	probeKey string
	dial     func(context.Context, string) (net.Conn, error)
	open     context.Context // ends with close
	cancel   context.CancelFunc
	probes   sync.WaitGroup

	mu      sync.Mutex // guards the fields below, and orders cancel with probes.Go
	idle    []*conn
	probing bool
	away    error // why calls fail at once
}

func newServer(addr, probeKey string, dial func(context.Context, string) (net.Conn, error)) *server {
	s := &server{addr: addr, seed: xxhash.Sum64String(addr), probeKey: probeKey, dial: dial}
	s.open, s.cancel = context.WithCancel(context.Background())
	return s
}

// do runs talk on a connection. Talk must be safe to repeat.
func (s *server) do(ctx context.Context, talk func(*conn) error) error {
	c, err := s.take()
	if err == nil {
		err = s.use(ctx, c, talk)
		// An idle connection may have died with a server that has restarted since.
		if isBroken(err) && c != nil && ctx.Err() == nil {
			err = s.use(ctx, nil, talk)
		}
		if isBroken(err) {
			s.suspect()
		}
	}
	if err != nil {
		return fmt.Errorf("memcached: %s: %w", s.addr, err)
	}
	return nil
}

// isBroken reports whether an error casts doubt on the server. A refusal does not: the server has answered.
func isBroken(err error) bool { return err != nil && !isRefusal(err) }

// use runs talk on c, or on a new connection if c is nil, and then keeps or closes that connection.
func (s *server) use(ctx context.Context, c *conn, talk func(*conn) error) error {
	if c == nil {
		socket, err := s.dial(ctx, s.addr)
		if err != nil {
			return err
		}
		c = newConn(socket)
	}
	stop := context.AfterFunc(ctx, c.close)
	err := talk(c)
	if !stop() || !c.reusable() || !s.keep(c) {
		c.close()
	}
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// take returns an idle connection, or nil if there is none.
func (s *server) take() (*conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.open.Err() != nil:
		return nil, net.ErrClosed
	case s.away != nil || len(s.idle) == 0:
		return nil, s.away
	}
	c := s.idle[len(s.idle)-1]
	s.idle = s.idle[:len(s.idle)-1]
	return c, nil
}

func (s *server) keep(c *conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open.Err() != nil || len(s.idle) == maxIdle {
		return false
	}
	s.idle = append(s.idle, c)
	return true
}

// failing reports whether the server has failed and not answered a probe since.
func (s *server) failing() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.probing || s.open.Err() != nil
}

func (s *server) suspect() {
	// Whatever broke one connection has probably broken the others, and each would cost a timeout to find out.
	s.closeIdle()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.probing && s.open.Err() == nil {
		s.probing = true
		s.probes.Go(s.probe)
	}
}

// probe runs until the server answers or is closed.
func (s *server) probe() {
	for {
		ctx, cancel := context.WithTimeout(s.open, probeTimeout)
		err := s.use(ctx, nil, s.ping)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			err = errors.New("no answer") // callers would take the probe's deadline for their own
		}
		s.mu.Lock()
		s.away = err
		s.probing = err != nil
		s.mu.Unlock()
		if err == nil {
			return
		}
		select {
		case <-time.After(probeEvery):
		case <-s.open.Done():
			return
		}
	}
}

// ping reads a key, because not every proxy knows the command "version".
func (s *server) ping(c *conn) error {
	c.get("get", []string{s.probeKey})
	if err := c.flush(); isBroken(err) {
		return err
	}
	return nil
}

func (s *server) closeIdle() {
	s.mu.Lock()
	idle := s.idle
	s.idle = nil
	s.mu.Unlock()
	for _, c := range idle {
		c.close()
	}
}

func (s *server) close() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.probes.Wait()
	s.closeIdle()
}
