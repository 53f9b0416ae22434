package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/internal/api"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/validity/deps"
)

// stepLoader is the simplest Loader. It answers each item with its Index, and notes the calls that Run makes.
type stepLoader struct {
	batch  *Batch[int]
	during func(context.Context) error // runs as the user's code
	loaded []*Item[int]
	steps  []string
}

func (l *stepLoader) note(step string, items []*Item[int]) {
	for _, it := range items {
		step += fmt.Sprint(" ", it.Index)
	}
	if len(items) > 0 {
		l.steps = append(l.steps, step)
	}
}

func (l *stepLoader) Load(missed []*Item[int]) error {
	l.note("load", missed)
	load := l.batch.NewLoad(missed...)
	err := l.batch.CallLoader(missed, func(ctx context.Context) error { return l.during(load.Context(ctx)) })
	l.batch.CloseLoad(load, missed, func(i int, d deps.Deps) {
		l.batch.Depend(missed[i], d)
		missed[i].Value, missed[i].Found = missed[i].Index, true
	})
	l.loaded = missed
	return err
}

func (l *stepLoader) HasCompleted() bool { return len(l.loaded) > 0 }

func (l *stepLoader) Completed() ([]*Item[int], error) { return drain(&l.loaded), nil }

func (l *stepLoader) Answered(items []*Item[int]) error {
	l.note("answered", items)
	return nil
}

func rowKey(id int) *key.Key {
	var k key.Key
	key.SetRecord(&k, "row", id)
	return &k
}

// run takes the rows with these ids through the load path, and returns the steps.
func run(c *Cache[int], during func(context.Context) error, ids ...int) ([]string, error) {
	ctx := context.Background()
	var r Reader[int]
	r.Open(ctx, c)
	l := &stepLoader{batch: r.Begin(ctx), during: during}
	for _, id := range ids {
		l.batch.Add(&Item[int]{Key: *rowKey(id), Index: id})
	}
	err := l.batch.Run(l)
	return l.steps, err
}

func atOnce(context.Context) error { return nil }

func afterASecond(err error) func(context.Context) error {
	return func(context.Context) error {
		time.Sleep(time.Second)
		return err
	}
}

func onCache(t *testing.T, test func(*testing.T, *Cache[int])) {
	synctest.Test(t, func(t *testing.T) {
		s := NewStore(Config{MaxBytes: 1 << 24, MaxLag: time.Second, RemoteTimeout: time.Second, Logger: slog.New(slog.DiscardHandler)})
		defer s.Close()
		c, err := New(s, "c", Options[int]{})
		require.NoError(t, err)
		test(t, c)
		synctest.Wait()
		require.NoError(t, c.Check())
	})
}

// start runs a batch on another goroutine, until it blocks.
func start(c *Cache[int], during func(context.Context) error, ids ...int) {
	go func() { _, _ = run(c, during, ids...) }()
	synctest.Wait()
}

func TestRunAnswersHitsThenLoadsAndWaitsLast(t *testing.T) {
	onCache(t, func(t *testing.T, c *Cache[int]) {
		start(c, atOnce, 2)
		start(c, afterASecond(nil), 1)
		steps, err := run(c, atOnce, 1, 2, 3, 4)
		require.NoError(t, err)
		assert.Equal(t, []string{"answered 2", "load 3 4", "answered 3 4", "answered 1"}, steps)
	})
}

func TestAWaiterTakesOverFromARunThatEndsEarly(t *testing.T) {
	onCache(t, func(t *testing.T, c *Cache[int]) {
		start(c, afterASecond(errors.New("failure")), 1)
		steps, err := run(c, atOnce, 1)
		require.NoError(t, err)
		assert.Equal(t, []string{"load 1", "answered 1"}, steps)
	})
}

func TestACallThatFinishedAfterTheLookupIsNotRepeated(t *testing.T) {
	onCache(t, func(t *testing.T, c *Cache[int]) {
		var r Reader[int]
		r.Open(t.Context(), c)
		b, items := r.Begin(t.Context()), []*Item[int]{{Key: *rowKey(1)}}
		b.Classify(items)
		start(c, atOnce, 1)
		items[0].owner.call.Key = &items[0].Key
		b.startOrJoin(items)
		require.Equal(t, NeedsLoad, items[0].State)
		b.recheckMemory(items)
		assert.Equal(t, Done, items[0].State)
		assert.Equal(t, 1, items[0].Value)
	})
}

func TestAValueThatWasOvertakenDuringItsLoadIsNotStored(t *testing.T) {
	for name, overtake := range map[string]func(context.Context, *Cache[int]) error{
		"by a touch": func(ctx context.Context, c *Cache[int]) error {
			defer deps.From(ctx).DependOn("s")
			return c.store.Touch(ctx, []api.Scope{"s"})
		},
		"by a Delete": func(ctx context.Context, c *Cache[int]) error {
			return c.Delete(ctx, 1, func(int) *key.Key { return rowKey(1) })
		},
		"by a Set": func(ctx context.Context, c *Cache[int]) error {
			return c.Set(ctx, []Write[int]{{Key: *rowKey(1), Value: 9}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			onCache(t, func(t *testing.T, c *Cache[int]) {
				_, err := run(c, func(ctx context.Context) error { return overtake(ctx, c) }, 1)
				require.NoError(t, err)
				h, _ := c.find(c.newest(rowKey(1)), rowKey(1))
				assert.True(t, h == nil || entryOf[int](h).value == 9)
			})
		})
	}
}

func TestABatchOfMoreThanOneLocksWorthIsOneLoad(t *testing.T) {
	onCache(t, func(t *testing.T, c *Cache[int]) {
		ids := make([]int, 2*perLock+1)
		for i := range ids {
			ids[i] = i
		}
		start(c, afterASecond(nil), ids...)
		_, err := run(c, atOnce, ids...)
		require.NoError(t, err)
		assert.EqualValues(t, 1, c.counters.Loads.Load())
		assert.EqualValues(t, len(ids), c.counters.SharedLoads.Load())
	})
}

func TestItemsAreDistinctWithAndWithoutTheirIndex(t *testing.T) {
	var items Items[int]
	for round := range 2 {
		for id := range 4 * scanUpTo {
			_, i, added := items.Add(rowKey(id))
			assert.Equal(t, id, i)
			assert.Equal(t, round == 0, added)
		}
	}
	assert.Equal(t, -1, items.Find(rowKey(-1)))
}
