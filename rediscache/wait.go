package rediscache

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/gencache/gencache"
)

const (
	// minPool is the smallest pool that can spare a connection for a blocking read.
	minPool = 4
	// pollEvery is how often a client with a smaller pool asks for news.
	pollEvery = 10 * time.Millisecond
)

// await returns when there may be news after head, and after wait at the latest. It is only an alarm: XREAD cannot
// see a flush or a failover, so what it reads is dropped and the script has the last word.
func (l *log) await(ctx context.Context, head gencache.Position, wait time.Duration) error {
	server, err := l.master(ctx)
	if err != nil {
		return err
	}
	woken := make(chan error, 1)
	if canBlock(server) {
		// On its own goroutine, because go-redis does not end a blocking command when ctx is cancelled, and
		// waits ten more seconds on a connection that has gone silent.
		go func() { woken <- l.block(ctx, server, head, wait) }()
	} else {
		wait = min(wait, pollEvery)
	}
	timer := time.NewTimer(wait)
	defer timer.Stop()
	select {
	case err := <-woken:
		return err
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *log) block(ctx context.Context, server redis.UniversalClient, head gencache.Position, wait time.Duration) error {
	err := server.XRead(ctx, &redis.XReadArgs{
		Streams: []string{l.key, entryID(head)},
		Count:   1,
		Block:   max(wait, time.Millisecond), // zero would block for ever
	}).Err()
	switch {
	case errors.Is(err, redis.Nil), redis.HasErrorPrefix(err, "WRONGTYPE"): // the script replaces such a key
		return nil
	case redis.HasErrorPrefix(err, "MOVED"), redis.HasErrorPrefix(err, "ASK"):
		// The script follows the key to another node. This fails at once until the slot has settled there.
		time.Sleep(pollEvery)
		return nil
	}
	return err
}

// master returns a client of the server that takes the log's writes. A cluster client may send XREAD to a replica,
// which hears of a touch late or never.
func (l *log) master(ctx context.Context) (redis.UniversalClient, error) {
	type cluster interface {
		MasterForKey(context.Context, string) (*redis.Client, error)
	}
	if c, ok := l.client.(cluster); ok {
		return c.MasterForKey(ctx, l.key)
	}
	return l.client, nil
}

func canBlock(server redis.UniversalClient) bool {
	c, ok := server.(interface{ Options() *redis.Options })
	if !ok {
		return true
	}
	o := c.Options()
	return o.PoolSize >= minPool && (o.MaxActiveConns == 0 || o.MaxActiveConns >= minPool)
}
