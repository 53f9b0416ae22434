package journal

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/validity/touch"
)

// A follower checks a journal, as a store does.
type follower struct {
	*Journal
	t  *testing.T
	at touch.Position
}

func follow(t *testing.T, d *database) *follower {
	f := &follower{Journal: d.journal(), t: t}
	f.check()
	f.compare()
	return f
}

// check returns a scope for each change that has been numbered since the last call.
func (f *follower) check() (scopes []string) {
	c, err := f.Check(f.t.Context(), f.at, "")
	require.NoError(f.t, err)
	f.at = c.Head
	for _, change := range c.Numbered {
		scopes = append(scopes, oneScope(change))
	}
	return scopes
}

func (f *follower) compare() bool {
	changed, err := f.Compare(f.t.Context())
	require.NoError(f.t, err)
	return changed
}

func (f *follower) append(scopes ...string) {
	_, err := f.Append(f.t.Context(), scopes)
	require.NoError(f.t, err)
}

func (f *follower) catalog() *catalog.Catalog {
	c, err := f.catalogs.Cached(f.t.Context())
	require.NoError(f.t, err)
	return c
}

func TestACheckAndAComparisonAreOneStatementEach(t *testing.T) {
	d := &database{}
	f := follow(t, d)
	d.outbox = "7 sql:entries 0 id=1\n"
	before := d.statements
	f.check()
	assert.False(t, f.compare())
	assert.Equal(t, before+2, d.statements)
}

func TestAChangeKeepsItsIDWhenItIsNumbered(t *testing.T) {
	d := &database{}
	f := follow(t, d)
	d.outbox = "7 sql:entries 0 id=1\n"
	first, err := f.Check(t.Context(), f.at, "")
	require.NoError(t, err)
	require.NoError(t, f.Number(t.Context()))
	second, err := f.Check(t.Context(), f.at, "")
	require.NoError(t, err)
	require.Len(t, first.Unnumbered, 1)
	assert.Equal(t, first.Unnumbered, second.Numbered)
}

func TestACheckStartsInsideABatchOrAfterAGap(t *testing.T) {
	d := &database{}
	f := follow(t, d)
	f.append("a", "b", "c")
	f.append("d")
	f.at.Seq = 1
	assert.Equal(t, []string{"b", "c", "d"}, f.check())

	d.log = d.log[2:]
	c, err := f.Check(t.Context(), touch.Position{Epoch: f.at.Epoch, Seq: 1}, "")
	require.NoError(t, err)
	assert.EqualValues(t, 3, c.From.Seq)
	assert.Len(t, c.Numbered, 1)
}

func TestARestoreBeginsAnEpochHoweverFarTheLogHasGrownSince(t *testing.T) {
	for batches := range 4 {
		d := &database{}
		f := follow(t, d)
		backup := d.contents
		f.append("lost")
		f.check()
		old := f.at

		d.contents = backup
		other := follow(t, d)
		for range batches {
			other.append("later")
		}
		assert.Equal(t, []string{touch.Everything}, f.check(), "after %d batches", batches)
		assert.NotEqual(t, old.Epoch, f.at.Epoch)
		assert.ErrorContains(t, f.CheckFollowed(old), "restored")
	}
}

func TestANewProcessTellsAnEmptiedLogFromANewOne(t *testing.T) {
	d := &database{}
	assert.False(t, FollowsLoss(follow(t, d).at.Epoch))
	d.log = nil
	assert.True(t, FollowsLoss(follow(t, d).at.Epoch))
}

func TestAnAppendAfterARestoreIsInTheNewEpoch(t *testing.T) {
	d := &database{}
	f := follow(t, d)
	backup := d.contents
	f.append("lost")
	d.contents = backup
	f.append("kept")
	assert.Equal(t, []string{touch.Everything, "kept"}, f.check())
}

func TestEachProcessSeesAChangeOfTheCatalogAndOneTouchesIt(t *testing.T) {
	table := func(storage, triggers string) map[string]TableFingerprint {
		return map[string]TableFingerprint{"sql:t/*": {storage, triggers}}
	}
	for name, c := range map[string]struct {
		now  Fingerprint
		want []string
	}{
		"an unwatched table": {Fingerprint{Tables: table("1", "1"), Rest: "new"}, nil},
		"a view":             {Fingerprint{Tables: table("1", "1"), Schemas: map[string]string{"s": "new"}}, []string{"sql:"}},
		"a truncation":       {Fingerprint{Tables: table("2", "1")}, []string{"sql:t/*"}},
		"a trigger":          {Fingerprint{Tables: table("1", "2")}, []string{"sql:"}},
		"a restored table":   {Fingerprint{Tables: table("2", "2")}, []string{"sql:", touch.Everything}},
		"a restarted server": {Fingerprint{Tables: table("1", "1"), Server: "new"}, []string{touch.Everything}},
	} {
		d := &database{fingerprint: Fingerprint{Tables: table("1", "1")}}
		first, second := follow(t, d), follow(t, d)
		old := second.catalog()
		d.fingerprint = c.now
		assert.True(t, first.compare(), name)
		assert.True(t, second.compare(), name)
		assert.NotSame(t, old, second.catalog(), name)
		assert.Equal(t, c.want, second.check(), name)
	}
}

func TestTheCatalogIsForgottenOnceForEachTouchOfTheSchema(t *testing.T) {
	d := &database{}
	f := follow(t, d)
	old := f.catalog()
	d.outbox = "7 sql:entries 0 *\n"
	f.check()
	require.Same(t, old, f.catalog())

	d.outbox += "8 " + ScopeRecord(catalog.SchemaScope) + "\n"
	f.check()
	current := f.catalog()
	require.NotSame(t, old, current)
	f.check()
	require.NoError(t, f.Number(t.Context()))
	f.check()
	require.Same(t, current, f.catalog())

	follow(t, d).append(touch.Reset)
	f.check()
	require.NotSame(t, current, f.catalog())
}

func TestConcurrentAppendsShareStatementsAndKeepTheirOwnPositions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &database{delay: time.Millisecond}
		f := follow(t, d)
		before := d.statements
		positions := make([]touch.Position, 60)
		var wg sync.WaitGroup
		for i := range positions {
			wg.Go(func() {
				var err error
				positions[i], err = f.Append(t.Context(), []string{"first", strconv.Itoa(i)})
				assert.NoError(t, err)
			})
		}
		wg.Wait()
		assert.LessOrEqual(t, d.statements-before, 4)
		scopes := f.check()
		require.Len(t, scopes, 120)
		for i, at := range positions {
			assert.Equal(t, strconv.Itoa(i), scopes[at.Seq-1])
		}
	})
}

func TestAnAppendThatIsCancelledFailsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &database{delay: time.Second}
		f := follow(t, d)
		var wg sync.WaitGroup
		wg.Go(func() { f.append("first") })
		synctest.Wait()
		hurried, cancel := context.WithTimeout(t.Context(), 1500*time.Millisecond)
		defer cancel()
		wg.Go(func() {
			_, err := f.Append(hurried, []string{"hurried"})
			assert.ErrorIs(t, err, context.DeadlineExceeded)
		})
		synctest.Wait() // so that it has the next turn, and writes for the caller below too
		f.append("patient")
		wg.Wait()
		assert.Subset(t, f.check(), []string{"first", "patient"})
	})
}
