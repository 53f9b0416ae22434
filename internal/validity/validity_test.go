package validity

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gencache/gencache/internal/api"
	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/validity/deps"
	"github.com/gencache/gencache/internal/validity/touch"
)

const (
	maxLag   = time.Second
	identity = 7
)

// stubLog is a Log that always sends its readers to the clock. It calls reading before it says how far it has got.
type stubLog struct {
	Log // these tests wait for no check

	caughtUpAt clock.Time
	reading    func()
}

func (l *stubLog) Lagging() bool { return true }

func (l *stubLog) CaughtUpAt() clock.Time {
	if l.reading != nil {
		l.reading()
	}
	return l.caughtUpAt
}

// A world has rules, and a value that depends on the scope "s" and was loaded at time 0, when the log was last read.
type world struct {
	Rules
	log     stubLog
	subject Subject
	entry   Entry
	began   Moment
}

func inWorld(t *testing.T, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{}
		w.Rules = Rules{Touches: touch.NewTable(true, func(uint64) {}), Clock: clock.New(), Log: &w.log, MaxLag: maxLag}
		w.Touches.Apply(touch.Position{}, touch.Page{From: touch.Position{Epoch: 1}})
		scopes := new(deps.Pool).Of([]touch.Scope{touch.NewScope("s")})
		w.subject = Subject{Identity: identity, Cache: touch.Hash(touch.CacheScope("c")), Scopes: scopes, Versioned: true}
		w.began, w.entry.Expires = w.Now(), clock.Never
		w.entry.SetAsOf(w.began.Tick)
		test(t, w)
	})
}

// read applies touches as a read of the log does: first the touches, and then the end of the lag.
func (w *world) read(scopes ...string) {
	at := w.Touches.Now().Position
	w.Touches.Apply(at, touch.Page{From: at, Scopes: api.Scopes(scopes)})
	w.log.caughtUpAt = w.Clock.Now()
}

func (w *world) serve() event.Reason {
	return w.Serve(w.subject, &w.entry, false, &clock.Reading{}).Reason
}

func (w *world) loaded() *Loaded {
	l := &Loaded{Deps: deps.None, AsOf: w.began.Tick, Began: w.began.Time}
	l.Scopes, l.LoadedAt = w.subject.Scopes, w.began.Time
	return l
}

func TestEveryRuleRefusesAValueAfterTheSameTouches(t *testing.T) {
	for scope, want := range map[string]event.Reason{
		"other":                       "",
		"s":                           event.Touched,
		touch.IdentityScope(identity): event.Deleted,
		touch.CacheScope("c"):         event.Cleared,
		touch.Reset:                   event.Forgotten,
		touch.Everything:              event.Forgotten,
	} {
		t.Run(scope, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.read(scope)
				now := w.Now()
				assert.Equal(t, want, w.serve())
				assert.Equal(t, want, w.serve(), "the answer stays")
				assert.Equal(t, want, w.MayStore(w.subject, w.loaded(), clock.Never, now.Time).Reason)
				_, imported := w.MayImport(w.subject, w.began.Position, now.Time)
				assert.Equal(t, want, imported.Reason)
				assert.Equal(t, want == "", w.MayJoin(w.subject, w.began, now.Time))
				assert.Equal(t, want == "", w.MayTake(w.subject, w.loaded(), now))
				assert.Equal(t, want == "", w.ReplicaCovers(w.subject, w.began.Position, nil))
				assert.True(t, w.ReplicaCovers(w.subject, now.Position, nil))
			})
		})
	}
}

func TestAnUnreadLogIsTrustedForMaxLag(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		usable := func() [4]bool {
			now := w.Now()
			return [4]bool{
				w.serve() == "", w.MayJoin(w.subject, w.began, now.Time), w.MayTake(w.subject, w.loaded(), now), w.Importable(w.subject, now.Time),
			}
		}
		time.Sleep(maxLag - 1)
		assert.NotContains(t, usable(), false)
		time.Sleep(time.Nanosecond)
		assert.NotContains(t, usable(), true)
		w.read()
		assert.NotContains(t, usable(), false)
	})
}

func TestASelfVersionedValueNeedsNoLog(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.subject.Scopes = nil
		w.read(touch.Reset)
		time.Sleep(time.Hour)
		assert.Empty(t, w.serve())
		w.subject.Versioned = false
		assert.NotEmpty(t, w.serve())
	})
}

// An outage may end in the middle of a check. The read that ends it brings the touches that were missed, so the check
// must not see the end of the lag without them.
func TestTheTouchesThatEndAnOutageAreNotOverlooked(t *testing.T) {
	for name, valid := range map[string]func(*world) bool{
		"Serve":   func(w *world) bool { return w.serve() == "" },
		"MayJoin": func(w *world) bool { return w.MayJoin(w.subject, w.began, w.Clock.Now()) },
		"MayTake": func(w *world) bool { return w.MayTake(w.subject, w.loaded(), w.Now()) },
		"MayImport": func(w *world) bool {
			_, result := w.MayImport(w.subject, w.began.Position, w.Clock.Now())
			return result.Valid()
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				time.Sleep(time.Hour)
				w.log.reading = func() { w.read("s") }
				assert.False(t, valid(w))
			})
		})
	}
}

func TestExpiredMeansThatNothingElseIsWrong(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.entry.Expires = 10
		time.Sleep(10 * time.Nanosecond)
		assert.Equal(t, event.Expired, w.serve())
		time.Sleep(maxLag)
		assert.Equal(t, event.LogUnheard, w.serve())
		w.read("s")
		assert.Equal(t, event.Touched, w.serve())
	})
}

func TestAWaiterMayIgnoreATouchThatCameAfterItAsked(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		asked, result := w.Now(), w.loaded()
		w.read("s")
		assert.True(t, w.MayTake(w.subject, result, asked))
		result.MakePrivate(event.DontStore)
		assert.False(t, w.MayTake(w.subject, result, asked))
	})
}

func TestADeleteJustBeforeAnEntryIsStoredMarksIt(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.read(touch.IdentityScope(identity))
		w.Stored(identity, &w.entry)
		assert.EqualValues(t, uint64(deleted), w.entry.asOf.Load())
	})
}

func TestWithoutALogAValueWithScopesStaysInItsProcess(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.Log = nil
		assert.False(t, w.Shareable(w.subject))
		assert.True(t, w.Shareable(Subject{}))
	})
}
