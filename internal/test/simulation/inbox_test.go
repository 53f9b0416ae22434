package simulation

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
	"github.com/gencache/gencache/internal/test/fakedb"
	"github.com/gencache/gencache/internal/validity/deps"
	"github.com/gencache/gencache/internal/validity/touch"
)

// An inbox is the shop's counterpart for tracked values: processes on a database whose table is written so often that no
// entry lives as long as MaxLag. Verification must raise no alarm while every key is right. Then one key loses its user.
// That must be found at once, and must cost no other value its entry.

const (
	inboxUsers  = 3
	inboxMaxLag = 5 * time.Second
)

// The columns of the table of mail.
const (
	unreadColumn touch.Columns = 2 << iota
	seenColumn                 // one query ignores it
)

type inbox struct {
	t     *testing.T
	began time.Time
	db    *fakedb.Database

	mu           sync.Mutex // makes a row and its change one commit
	unread, seen [inboxUsers]int

	keyIsWrong atomic.Bool
	alarms     atomic.Int64
	calls      atomic.Int64
}

// A mailServer is one process.
type mailServer struct {
	*inbox
	log   *fakedb.Log
	store *gencache.Store
	cache *gencache.Cache[string]
}

func TestVerificationFindsAWrongKeyOnABusyTableAndNothingElse(t *testing.T) { forSeeds(t, runInbox) }

func runInbox(t *testing.T, seed uint64, seen tally) {
	in := &inbox{t: t, began: time.Now(), db: fakedb.New()}
	rnd := newRandom(seed, 0)
	var servers []*mailServer
	remote := oneOf[gencache.Remote](rnd, nil, cachetest.NewRemote())
	for range 1 + rnd.IntN(3) {
		server := in.start(rnd, remote)
		defer server.store.Close()
		servers = append(servers, server)
	}
	in.work(seed, servers)

	for _, server := range servers {
		server.labels(t.Context())
	}
	in.keyIsWrong.Store(true)
	in.work(seed+1, servers)
	if in.alarms.Load() == 0 {
		in.fail("a key without its user was not found")
	}
	for _, server := range servers {
		if _, found := server.cache.Get(t.Context(), labelsKey); !found {
			in.fail("a mismatch has outdated another value")
		}
	}
	seen["operations"] += int(in.calls.Load())
	seen["wrong keys found"] += int(in.alarms.Load())
}

func (in *inbox) fail(format string, args ...any) {
	in.t.Helper()
	in.t.Errorf("at %v "+format, append([]any{time.Since(in.began)}, args...)...)
}

func (in *inbox) start(rnd random, remote gencache.Remote) *mailServer {
	latency := oneOf(rnd, 0, maxLatency)
	s := &mailServer{inbox: in}
	s.log = in.db.NewLog(fakedb.Options{
		Poll: oneOf(rnd, 0, 0, 20*time.Millisecond),
		Link: func(_ context.Context, statement func()) error {
			time.Sleep(latency)
			statement()
			time.Sleep(latency)
			return nil
		},
	})
	var err error
	s.store, err = gencache.NewStore(gencache.Config{
		Log: s.log, MaxBytes: 256 << 10, MaxLag: inboxMaxLag, VerifyRate: oneOf(rnd, 0.5, 1), Logger: slog.New(slog.DiscardHandler),
	})
	must(err)
	s.cache, err = gencache.New(s.store, "mail", gencache.Options[string]{Remote: remote})
	must(err)
	s.store.Observe(gencache.Observer{Event: in.checkAlarm})
	return s
}

func (in *inbox) checkAlarm(_ context.Context, e gencache.Event) {
	if e.Kind != gencache.EventMismatch {
		return
	}
	in.alarms.Add(1)
	if e.Key != wrongKey {
		in.fail("an alarm for a value whose key is right: %v, %+v", e.Key, e.Mismatch)
	}
}

// work runs readers and a writer for a fifth of MaxLag.
func (in *inbox) work(seed uint64, servers []*mailServer) {
	var all sync.WaitGroup
	end := time.Now().Add(inboxMaxLag / 5)
	repeat := func(stream int, pause time.Duration, step func(random)) {
		all.Go(func() {
			for rnd := newRandom(seed, uint64(stream)); time.Now().Before(end); time.Sleep(rnd.upTo(pause)) {
				step(rnd)
			}
		})
	}
	for i := range 2 * len(servers) {
		repeat(10+i, 30*time.Millisecond, func(rnd random) {
			ctx := context.Background()
			if !in.keyIsWrong.Load() && rnd.oneIn(4) { // finding the wrong key is left to VerifyRate
				ctx = gencache.Verify(ctx)
			}
			servers[i/2].page(ctx, rnd.IntN(inboxUsers))
		})
	}
	repeat(1, 40*time.Millisecond, in.write)
	all.Wait()
}

func userScope(user int, columns touch.Columns) touch.Scope {
	return fakedb.Scope(fmt.Sprint("sql:mail/user=", user), columns)
}

func (in *inbox) write(rnd random) {
	user := rnd.IntN(inboxUsers)
	in.mu.Lock()
	defer in.mu.Unlock()
	if rnd.oneIn(2) {
		in.unread[user]++
		in.db.Commit(userScope(user, unreadColumn))
	} else {
		in.seen[user]++
		in.db.Commit(userScope(user, seenColumn))
	}
}

// read is a tracked query of one of a user's counts, which may change on the query's way there and back.
func (s *mailServer) read(ctx context.Context, user int, counts *[inboxUsers]int) string {
	s.log.Track(ctx, userScope(user, touch.Rows|unreadColumn))
	time.Sleep(time.Millisecond)
	defer time.Sleep(time.Millisecond)
	s.mu.Lock()
	defer s.mu.Unlock()
	return fmt.Sprint(user, ": ", counts[user])
}

func (s *mailServer) fetch(ctx context.Context, k gencache.Key, load func(context.Context) string) string {
	s.calls.Add(1)
	v, err := s.cache.Fetch(ctx, k, func(ctx context.Context) (string, error) { return load(ctx), nil })
	must(err)
	return v
}

var wrongKey, labelsKey = gencache.NewKey("unread"), gencache.NewKey("labels")

func (s *mailServer) page(ctx context.Context, user int) {
	unreadKey := gencache.NewKey("unread", user)
	unread := func(ctx context.Context) string { return s.read(ctx, user, &s.unread) }
	s.fetch(ctx, gencache.NewKey("page", user), func(ctx context.Context) string { return s.fetch(ctx, unreadKey, unread) })
	s.fetch(ctx, gencache.NewKey("seen", user), func(ctx context.Context) string {
		deps.From(ctx).Unproven()
		return s.read(ctx, user, &s.seen)
	})
	if s.keyIsWrong.Load() {
		s.fetch(ctx, wrongKey, unread)
	}
}

// labels reads a table that nobody writes.
func (s *mailServer) labels(ctx context.Context) {
	s.fetch(ctx, labelsKey, func(ctx context.Context) string {
		s.log.Track(ctx, fakedb.Scope("sql:labels", 0))
		return "labels"
	})
}
