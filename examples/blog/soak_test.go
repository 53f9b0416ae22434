package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/integration/servers"
)

var soak = flag.Duration("soak", 4*time.Second, "how long TestSoak runs; from 2m up it also checks that the heap is flat")

// ledger has, for each comment and author, the number of the last edit that was acknowledged. An edit writes its
// number as the text, so a page that shows a lower one is stale.
type ledger []atomic.Int64 // by id

func (l ledger) snapshot() []int64 {
	numbers := make([]int64, len(l))
	for i := range l {
		numbers[i] = l[i].Load()
	}
	return numbers
}

// edit makes the next edit of id. Each ledger has one editor.
func (l ledger) edit(id int, submit func(text string) error) error {
	if err := submit(fmt.Sprint("#", l[id].Load()+1)); err != nil {
		return err
	}
	l[id].Add(1)
	return nil
}

// checkFresh wants count texts, none older than the snapshot.
func checkFresh(what string, shown map[string][]string, snapshot []int64, count int) error {
	for id, texts := range shown {
		i, _ := strconv.Atoi(id)
		for _, text := range texts {
			count--
			if n, _ := strconv.ParseInt(strings.TrimPrefix(text, "#"), 10, 64); n < snapshot[i] {
				return fmt.Errorf("stale: %s %d shows %q after edit #%d", what, i, text, snapshot[i])
			}
		}
	}
	if count != 0 {
		return fmt.Errorf("the page is %d %ss short", count, what)
	}
	return nil
}

// soaker is the visitors of two copies.
type soaker struct {
	copies            [2]client
	comments, authors ledger
	booked            bool // Monday at nine

	pages, bookings atomic.Int64
}

func (s *soaker) anyCopy() client { return s.copies[rand.N(2)] }

func (s *soaker) send(method, path, body string, status int) (reply, error) {
	r, err := s.anyCopy().try(method, path, body)
	if err == nil && r.status != status {
		err = fmt.Errorf("%s %s: status %d", method, path, r.status)
	}
	return r, err
}

func (s *soaker) editComment() error {
	id := 1 + rand.N(len(s.comments)-1)
	return s.comments.edit(id, func(text string) error {
		if rand.N(2) == 0 { // as in a shell, on a pool without the cache
			_, err := s.anyCopy().blog.service.DB.Exec(`UPDATE comments SET body = $1 WHERE id = $2`, text, id)
			return err
		}
		_, err := s.send("POST", fmt.Sprint("/comments/", id), form("body", text), 303)
		return err
	})
}

func (s *soaker) rename() error {
	id := 1 + rand.N(len(s.authors)-1)
	return s.authors.edit(id, func(text string) error {
		_, err := s.send("POST", "/authors", form("id", strconv.Itoa(id), "name", text), 303)
		return err
	})
}

// sync waits until both copies have the webhook's touches. On a busy machine a touch can time out, and is sent again.
func (s *soaker) sync() error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	a, b := s.copies[0].blog.store, s.copies[1].blog.store
	for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		if a.Stats().UnsentTouches+b.Stats().UnsentTouches == 0 && a.Sync(ctx) == nil && b.Sync(ctx) == nil {
			return nil
		}
	}
	return errors.New("the copies do not catch up with the log")
}

func (s *soaker) readSite() error {
	comments, authors := s.comments.snapshot(), s.authors.snapshot()
	language, user := languages[rand.N(len(languages))], 1+rand.N(2)
	cookies := fmt.Sprintf("language=%s; user=%d; xray=%s", language, user, []string{"on", "off"}[rand.N(2)])
	page, err := s.anyCopy().with("Cookie", cookies).try("GET", "/", "")
	if err != nil {
		return err
	}
	s.pages.Add(1)
	if strings.Count(page.body, `title="`+translate(language, "Author")+`"`) != 180 ||
		strings.Contains(page.body, translate(language, "As the admin, you may edit every comment.")) != (user == 1) ||
		strings.Count(page.body, `class="edit"`) != map[int]int{1: 180, 2: 15}[user] {
		return fmt.Errorf("status %d, and not the page for %s", page.status, cookies)
	}
	return errors.Join(
		checkFresh("comment", page.texts(shownComment), comments, 180),
		checkFresh("author", page.texts(shownAuthor), authors, 200),
	)
}

func (s *soaker) bookAndRead() error {
	s.booked = !s.booked
	if _, err := s.send("POST", monday, form(map[bool]string{true: "book", false: "cancel"}[s.booked], "09:00"), 303); err != nil {
		return err
	}
	s.bookings.Add(1)
	for range 3 {
		page, err := s.send("GET", monday, "", 200)
		if err != nil {
			return err
		}
		s.pages.Add(1)
		if strings.Contains(page.body, `name="cancel"`) != s.booked {
			return fmt.Errorf("stale: the tour is not shown as booked=%t", s.booked)
		}
	}
	return nil
}

func sum(numbers []int64) (total int64) {
	for _, n := range numbers {
		total += n
	}
	return total
}

// TestSoak checks every page of two copies against the edits that were acknowledged before it was asked for.
func TestSoak(t *testing.T) {
	redis := servers.Start(t, servers.Redis, "--maxmemory", "32mb", "--maxmemory-policy", "volatile-lru")
	a, b := startTwo(t, settings{redis: redis.Addr, db: filepath.Join(t.TempDir(), "blog.db"), apiDelay: 50 * time.Millisecond})
	s := &soaker{copies: [2]client{a, b}, comments: make(ledger, 1+180), authors: make(ledger, 1+12)}

	ctx, stop := context.WithTimeout(t.Context(), *soak)
	defer stop()
	var visitors sync.WaitGroup
	about := func(pause time.Duration, visit func() error) {
		visitors.Go(func() {
			for more := true; more; more = ctx.Err() == nil {
				if !assert.NoError(t, visit()) {
					stop()
				}
				time.Sleep(rand.N(2 * pause))
			}
		})
	}
	for range 4 {
		about(200*time.Millisecond, s.readSite)
	}
	about(300*time.Millisecond, s.editComment)
	about(500*time.Millisecond, s.rename)
	about(500*time.Millisecond, s.bookAndRead)

	const samples = 20
	var heaps, goroutines []int64
	for len(heaps) < samples && ctx.Err() == nil {
		time.Sleep(*soak / (samples + 1))
		runtime.GC()
		var m runtime.MemStats
		runtime.ReadMemStats(&m)
		heaps, goroutines = append(heaps, int64(m.HeapAlloc>>10)), append(goroutines, int64(runtime.NumGoroutine()))
	}
	visitors.Wait()
	require.NoError(t, s.sync()) // or Close could report unsent touches

	t.Logf("%d pages checked; %d comment edits, %d renames, %d bookings",
		s.pages.Load(), sum(s.comments.snapshot()), sum(s.authors.snapshot()), s.bookings.Load())
	t.Log("heap in KiB:", heaps)
	t.Log("goroutines: ", goroutines)
	for _, c := range s.copies {
		t.Logf("%+v", c.blog.store.Stats())
	}
	if *soak < 2*time.Minute || t.Failed() {
		return
	}
	// The first quarter warms up. Requests in flight only add, so the least of a few samples is what stays.
	require.Greater(t, len(heaps), samples/2)
	const quarter = samples / 4
	early := func(v []int64) int64 { return slices.Min(v[quarter : 2*quarter]) }
	late := func(v []int64) int64 { return slices.Min(v[len(v)-quarter:]) }
	assert.LessOrEqual(t, late(heaps), early(heaps)*11/10, "the heap grows")
	assert.LessOrEqual(t, late(goroutines), early(goroutines)+10, "goroutines pile up")
}
