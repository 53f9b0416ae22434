package rediscache

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/gencache/gencache"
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
// XTRIM. If it forbids one, the error names it. Redis Cloud and Redis Software allow no INFO in a script, so there
// the log cannot run: use that of package sqllog, which works beside [NewRemote].
func NewLog(c redis.UniversalClient, o Options) gencache.Log {
	return &log{client: c, key: o.prefix() + "log:v1", retain: o.retain()}
}

type log struct {
	client redis.UniversalClient
	key    string
	retain int

	follower atomic.Pointer[follower] // nil after an error
}

// A follower is what the last waiting read left for the next.
type follower struct {
	head    gencache.Position // where that read ended
	checked time.Time         // when the script last confirmed the epoch, or a little before
}

func (l *log) Append(ctx context.Context, scopes []gencache.Scope) (gencache.Position, error) {
	args := append(make([]any, 0, 2+len(scopes)), l.retain, "append")
	for _, scope := range scopes {
		args = append(args, string(scope))
	}
	page, _, err := l.run(ctx, args...)
	if err != nil {
		return gencache.Position{}, l.explain("append to", err)
	}
	return page.Head, nil
}

func (l *log) Read(ctx context.Context, after gencache.Position, wait time.Duration) (page gencache.Page, err error) {
	if wait > 0 {
		page, err = l.follow(ctx, after, wait)
	} else {
		page, err = l.readChecked(ctx, after)
	}
	if err != nil {
		l.follower.Store(nil)
		return gencache.Page{}, l.explain("read", err)
	}
	return page, nil
}

// follow is a read that may wait. It takes touches from a plain XREAD, because their IDs prove that they come next.
//
// XREAD cannot see a flush or a failover. The next append does, and starts an epoch whose IDs do not fit. For a log
// to which only other programs add, the script also runs when a wait ends without a touch, and before a read if it
// has not run for the length of a wait. So its cost to the server does not grow with the number of touches.
func (l *log) follow(ctx context.Context, after gencache.Position, wait time.Duration) (gencache.Page, error) {
	deadline := time.Now().Add(wait)
	var checked time.Time
	if f := l.follower.Load(); f != nil && f.head == after {
		checked = f.checked
	}
	for due := checked.IsZero() || time.Since(checked) > wait; ; due = true {
		if due {
			checked = time.Now()
			page, err := l.readChecked(ctx, after)
			if err != nil || page.Head != after || time.Until(deadline) <= 0 {
				l.follower.Store(&follower{page.Head, checked})
				return page, err
			}
		}
		scopes, err := l.await(ctx, after, time.Until(deadline))
		if err != nil || len(scopes) > 0 {
			head := gencache.Position{Epoch: after.Epoch, Seq: after.Seq + uint64(len(scopes))}
			l.follower.Store(&follower{head, checked})
			return gencache.Page{From: after, Head: head, Scopes: scopes}, err
		}
	}
}

// readChecked reads through the script, which starts a new epoch if touches may have been lost.
//
// The script returns a few touches, and says where a page of moderate size would end. A plain XRANGE fetches the rest
// at a fraction of the script's cost, which counts when a deploy has every process replay the log.
func (l *log) readChecked(ctx context.Context, after gencache.Position) (gencache.Page, error) {
	page, last, err := l.run(ctx, l.retain, "read", after.Epoch, after.Seq)
	next := gencache.Position{Epoch: page.From.Epoch, Seq: page.From.Seq + uint64(len(page.Scopes)) + 1}
	if err != nil || next.Seq > last.Seq {
		return page, err
	}
	// Not XRange, whose maps lose the order of an entry's fields.
	entries, err := l.client.Do(ctx, "xrange", l.key, entryID(next), entryID(last)).Slice()
	page.Scopes = slices.Grow(page.Scopes, len(entries))
	for _, entry := range entries {
		id, scope := parseEntry(entry)
		if id != entryID(next) {
			break // the script finds this hole in the next read
		}
		page.Scopes = append(page.Scopes, scope)
		next.Seq++
	}
	return page, err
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

// run runs the script, and returns its page and the position at which the whole page should end. The reply to an append
// fills only Head.
func (l *log) run(ctx context.Context, args ...any) (page gencache.Page, last gencache.Position, err error) {
	reply, err := logScript.Run(ctx, l.client, []string{l.key}, args...).StringSlice()
	if err != nil {
		return page, last, err
	}
	header := []*uint64{&page.Head.Epoch, &page.Head.Seq, &page.From.Seq, &last.Seq}
	for i, s := range reply {
		if i >= len(header) {
			page.Scopes = append(page.Scopes, gencache.Scope(s))
		} else if *header[i], err = strconv.ParseUint(s, 10, 64); err != nil {
			return page, last, fmt.Errorf("unexpected reply: %w", err)
		}
	}
	page.From.Epoch = page.Head.Epoch
	last.Epoch = page.Head.Epoch
	return page, last, nil
}

// refusals are how servers say that a command is denied by an ACL, has been renamed away, or may not run in a script.
// The last is from log.lua, for any failure of INFO.
var refusals = []string{
	"noperm", "no permissions", "can't run this command", "unknown command", "unknown redis command",
	"not allowed from script", "to notice lost writes",
}

func (l *log) explain(doing string, err error) error {
	text := strings.ToLower(err.Error())
	for _, refusal := range refusals {
		if strings.Contains(text, refusal) {
			return fmt.Errorf("rediscache: %s the log: the server forbids a command that the log needs: %w; "+
				"allow it, or keep the log in your database with package sqllog", doing, err)
		}
	}
	return fmt.Errorf("rediscache: %s the log: %w%s", doing, err, clusterHint(l.client, err))
}
