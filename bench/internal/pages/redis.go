package pages

import (
	"context"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/gencache/gencache/integration/servers"
)

func withRedis(use func(addr string) error) error {
	dir, err := os.MkdirTemp("", "gencache")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	server, err := servers.Launch(servers.Redis, dir)
	if err != nil {
		return err
	}
	defer server.Kill()
	return use(server.Addr)
}

// A network counts round trips where they happen, on the connection, and adds a delay to each.
type network struct {
	delay time.Duration
	trips atomic.Int64
}

func (n *network) client(addr string) *redis.Client {
	return redis.NewClient(&redis.Options{Addr: addr, Dialer: n.dial})
}

func (n *network) dial(ctx context.Context, kind, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, kind, addr)
	if err != nil {
		return nil, err
	}
	return &countedConn{Conn: conn, network: n}, nil
}

// countedConn takes a read that follows writes for a round trip.
type countedConn struct {
	net.Conn
	network *network
	asked   atomic.Bool
}

func (c *countedConn) Write(b []byte) (int, error) {
	c.asked.Store(true)
	return c.Conn.Write(b)
}

func (c *countedConn) Read(b []byte) (int, error) {
	if c.asked.Swap(false) {
		c.network.trips.Add(1)
		time.Sleep(c.network.delay)
	}
	return c.Conn.Read(b)
}
