package application

import (
	"context"
	"net"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// distantDialer makes connections on which each request takes longer by the given time. It stands for the network to
// the database, and unlike a proxy takes next to no processor time from what is measured.
func distantDialer(distance time.Duration) pgconn.DialFunc {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		return distantConn{conn, distance}, nil
	}
}

type distantConn struct {
	net.Conn
	distance time.Duration
}

// Write waits first. pgx sends each request in one write.
func (c distantConn) Write(b []byte) (int, error) {
	time.Sleep(c.distance)
	return c.Conn.Write(b)
}
