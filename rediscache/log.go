package rediscache

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/gencache/gencache"
)

// These bound how long one read keeps the server from its other clients.
const (
	scriptPage  = 100
	backlogPage = 10_000
)

//go:embed log.lua
var logSource string

// The script is never run as read-only, so a cluster client that reads from replicas still sends it to the master.
var logScript = redis.NewScript(logSource)

// NewLog returns a log that keeps touches in one stream, at the key Prefix + "log:v1". It starts a new epoch when
// that key is lost, and when the server restarts or another takes its place.
//
// While it waits for touches it holds one of the client's connections, and briefly two. With a pool of fewer than
// four it asks every 10 ms instead. A [redis.Ring] will not do: its clients can disagree on which shard has the log.
//
// The server must allow EVAL, EVALSHA, INFO, TIME, TYPE, UNLINK, XADD, XGROUP, XINFO, XRANGE, XREAD, XREVRANGE and
// XTRIM. If it forbids one, the error names it.
func NewLog(c redis.UniversalClient, o Options) gencache.Log {
	return &log{client: c, key: o.prefix() + "log:v1", retain: o.retain()}
}

type log struct {
	client redis.UniversalClient
	key    string
	retain int
}

func (l *log) Append(ctx context.Context, scopes []gencache.Scope) (gencache.Position, error) {
	args := append(make([]any, 0, 2+len(scopes)), l.retain, "append")
	for _, scope := range scopes {
		args = append(args, string(scope))
	}
	page, err := l.run(ctx, args...)
	if err != nil {
		return gencache.Position{}, explain("append to", err)
	}
	return page.Head, nil
}

func (l *log) Read(ctx context.Context, after gencache.Position, wait time.Duration) (gencache.Page, error) {
	deadline := time.Now().Add(wait)
	for {
		page, err := l.run(ctx, l.retain, "read", after.Epoch, after.Seq, scriptPage)
		if err == nil {
			err = l.readBacklog(ctx, &page)
		}
		if err != nil {
			return gencache.Page{}, explain("read", err)
		}
		left := time.Until(deadline)
		if page.Head != after || left <= 0 {
			return page, nil
		}
		if err := l.await(ctx, after, left); err != nil {
			return gencache.Page{}, explain("wait for", err)
		}
	}
}

// readBacklog lengthens a page that ends before the head. A plain XRANGE costs the server a fraction of what the
// script does, which counts when a deploy has every process replay the log. Its entries' IDs prove where they belong.
func (l *log) readBacklog(ctx context.Context, page *gencache.Page) error {
	next := page.From
	if next.Seq += uint64(len(page.Scopes)) + 1; next.Seq > page.Head.Seq {
		return nil
	}
	// Not XRange, whose maps lose the order of an entry's fields.
	entries, err := l.client.Do(ctx, "xrange", l.key, entryID(next), entryID(page.Head), "count", backlogPage).Slice()
	page.Scopes = slices.Grow(page.Scopes, len(entries))
	for _, entry := range entries {
		id, scope := parseEntry(entry)
		if id != entryID(next) {
			break // the next read has the script judge this hole
		}
		page.Scopes = append(page.Scopes, scope)
		next.Seq++
	}
	return err
}

func entryID(p gencache.Position) string {
	return strconv.FormatUint(p.Epoch, 10) + "-" + strconv.FormatUint(p.Seq, 10)
}

// parseEntry reads [id, [field, scope, ...]]. For anything else the id is empty.
func parseEntry(entry any) (id string, scope gencache.Scope) {
	if pair, _ := entry.([]any); len(pair) == 2 {
		if fields, _ := pair[1].([]any); len(fields) >= 2 {
			if text, ok := fields[1].(string); ok {
				id, _ = pair[0].(string)
				return id, gencache.Scope(text)
			}
		}
	}
	return "", ""
}

// run runs the script. The reply to an append fills only Head.
func (l *log) run(ctx context.Context, args ...any) (gencache.Page, error) {
	reply, err := logScript.Run(ctx, l.client, []string{l.key}, args...).StringSlice()
	if err != nil {
		return gencache.Page{}, err
	}
	var numbers [3]uint64 // epoch, head, from
	header := reply[:min(len(reply), len(numbers))]
	for i, s := range header {
		if numbers[i], err = strconv.ParseUint(s, 10, 64); err != nil {
			return gencache.Page{}, fmt.Errorf("unexpected reply: %w", err)
		}
	}
	page := gencache.Page{
		Head:   gencache.Position{Epoch: numbers[0], Seq: numbers[1]},
		From:   gencache.Position{Epoch: numbers[0], Seq: numbers[2]},
		Scopes: make([]gencache.Scope, len(reply)-len(header)),
	}
	for i, s := range reply[len(header):] {
		page.Scopes[i] = gencache.Scope(s)
	}
	return page, nil
}

// refusals are how Redis and Valkey say that a command is denied by an ACL or has been renamed away.
var refusals = []string{"noperm", "no permissions", "can't run this command", "unknown command", "unknown redis command"}

func explain(doing string, err error) error {
	text := strings.ToLower(err.Error())
	for _, refusal := range refusals {
		if strings.Contains(text, refusal) {
			return fmt.Errorf("rediscache: %s the log: the server forbids a command that the log needs: %w", doing, err)
		}
	}
	return fmt.Errorf("rediscache: %s the log: %w", doing, err)
}
