package simulation

import (
	"context"
	"errors"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/engine"
	"github.com/gencache/gencache/internal/test/fakedb"
	"github.com/gencache/gencache/internal/validity"
	"github.com/gencache/gencache/internal/validity/deps"
	"github.com/gencache/gencache/internal/validity/touch"
	"github.com/gencache/gencache/tree"
)

// A question says what a value reads, and is its key.
type question struct {
	Row, Column int
	Kind        questionKind
}

type questionKind int

const (
	oneCell     questionKind = iota
	wholeColumn              // every row, so it depends on the table
	twoColumns               // two queries of one row
	nested                   // its cell, and a fetch of the next row's
	contextLost              // the same without the loader's context
	numQuestionKinds
)

func (q question) key() gencache.Key { return gencache.NewKey(q.Row, q.Column, int(q.Kind)) }

func randomQuestion(rnd random) question {
	q := question{Row: rnd.IntN(numRows), Column: rnd.IntN(numColumns)}
	if rnd.oneIn(2) {
		q = question{Row: rnd.IntN(2), Column: rnd.IntN(2), Kind: questionKind(rnd.IntN(int(numQuestionKinds)))}
	}
	return q
}

// An answer is what a value's queries saw.
type answer struct {
	Cells       []cellVersion
	Uncommitted bool // all of them were made in a transaction that has written
}

type cellVersion struct{ Row, Column, Version, Schema int }

func (r *answer) add(part answer) {
	r.Uncommitted = part.Uncommitted && (r.Uncommitted || len(r.Cells) == 0)
	r.Cells = append(r.Cells, part.Cells...)
}

// A caller is one job or request on a server.
type caller struct {
	*site
	*server
	inTransaction bool
	isBatcher     bool // it loads for others, which may be requests
	request       *validity.Request
	requestBegan  instant
}

var errInTransaction = errors.New("it runs in a transaction")

// selectCells is one tracked query.
func (c *caller) selectCells(ctx context.Context, scope string, column int, rows ...int) (r answer) {
	mask := touch.Rows | columnBit(column)
	c.log.Track(ctx, fakedb.Scope(scope, mask), fakedb.Scope(allRowsScope, mask))
	if c.inTransaction {
		r.Uncommitted = true
		deps.From(ctx).Untracked(errInTransaction)
	}
	c.mu.Lock()
	for _, row := range rows {
		r.Cells = append(r.Cells, cellVersion{row, column, len(c.site.cells[row][column]), len(c.schema)})
	}
	took := time.Duration(c.now().seq%4) * time.Millisecond
	c.mu.Unlock()
	time.Sleep(took)
	return r
}

func (c *caller) load(ctx context.Context, q question) (r answer) {
	if q.Kind == wholeColumn {
		return c.selectCells(ctx, tableScope, q.Column, 0, 1, 2, 3)
	}
	// With its context a loader loses its request too, and with that the right to a newer check than Poll gives.
	if q.Kind == contextLost && !c.inTransaction && (c.request == nil && !c.isBatcher || c.Poll == 0) {
		ctx = context.Background()
	}
	r = c.selectCells(ctx, rowScope(q.Row), q.Column, q.Row)
	switch q.Kind {
	case twoColumns:
		r.add(c.selectCells(ctx, rowScope(q.Row), q.Column+1, q.Row))
	case nested, contextLost:
		r.add(c.fetch(ctx, question{Row: q.Row + 1, Column: q.Column}))
	}
	return r
}

func (c *caller) loadAll(ctx context.Context, missing []question, put func(question, answer)) error {
	for _, q := range missing {
		put(q, c.load(gencache.ForKey(ctx, q.key()), q))
	}
	return nil
}

func (c *caller) fetch(ctx context.Context, q question) answer {
	r, err := c.server.cells.Fetch(ctx, q.key(), func(ctx context.Context) (answer, error) { return c.load(ctx, q), nil })
	c.requireNoError(err)
	return r
}

func (c *caller) requireNoError(err error) {
	if err != nil {
		c.fail("the cache made a read fail: %v", err)
	}
}

// visit makes some reads, alone or as one request.
func (c *caller) visit(rnd random) {
	ctx := context.Background()
	if rnd.oneIn(3) {
		c.request = &validity.Request{Writing: rnd.oneIn(4), IgnoresPoll: rnd.oneIn(3)}
		c.requestBegan = c.stamp()
		c.request.Begin()
		defer c.request.End()
		ctx = engine.WithRequest(ctx, c.request)
	}
	for range 1 + rnd.IntN(3) {
		if c.request != nil && rnd.oneIn(50) {
			time.Sleep(rnd.upTo(2 * time.Second))
		}
		began := c.stamp()
		c.judge(c.read(ctx, rnd), began)
	}
}

func (c *caller) read(ctx context.Context, rnd random) (r answer) {
	cache := c.server.cells
	questions := []question{randomQuestion(rnd), randomQuestion(rnd)}
	q := questions[0]
	var err error
	switch rnd.IntN(10) {
	case 0:
		r, _ = cache.Get(ctx, q.key())
	case 1:
		var all gencache.Results[answer]
		all, err = gencache.FetchMulti(ctx, cache, questions, question.key, c.loadAll)
		for _, part := range all.Values() {
			r.add(part)
		}
	case 2:
		r, err = c.batcher.Fetch(ctx, q)
	case 3:
		done := make(chan struct{})
		cache.FetchAsync(ctx, q.key(), func(ctx context.Context) (answer, error) { return c.load(ctx, q), nil },
			func(got answer, failure error) {
				r, err = got, failure
				close(done)
			})
		<-done
	case 4:
		r, err = c.resolveTree(ctx, question{Row: rnd.IntN(2), Column: rnd.IntN(2), Kind: nested})
	case 5:
		c.mu.Lock()
		committed := c.document
		c.mu.Unlock()
		c.showDocument(committed)
	default:
		r = c.fetch(ctx, q)
	}
	c.requireNoError(err)
	return r
}

// resolveTree loads a nested question as a tree of two levels.
func (c *caller) resolveTree(ctx context.Context, root question) (answer, error) {
	values, err := tree.Tree[question, answer]{
		Key: question.key,
		Children: func(_ context.Context, parents []question) ([][]question, error) {
			children := make([][]question, len(parents))
			for i, q := range parents {
				if q.Kind == nested {
					children[i] = []question{{Row: q.Row + 1, Column: q.Column}}
				}
			}
			return children, nil
		},
		Build: func(ctx context.Context, q question, children []answer) (answer, error) {
			r := c.selectCells(ctx, rowScope(q.Row), q.Column, q.Row)
			for _, child := range children {
				r.add(child)
			}
			return r, nil
		},
	}.Resolve(ctx, c.server.cells, root)
	if err != nil {
		return answer{}, err
	}
	return values[0], nil
}

// judge is the oracle. It fails the run if a read that began at the given instant lacks a commit that it was promised.
func (c *caller) judge(r answer, began instant) {
	if r.Uncommitted {
		c.fail("a value from another caller's transaction")
	}
	for _, cell := range r.Cells {
		c.mu.Lock()
		var missed, missedSchema *commit
		for _, later := range c.site.cells[cell.Row][cell.Column][cell.Version:] {
			if c.mustSee(later, began) {
				missed = later
			}
		}
		for _, later := range c.schema[cell.Schema:] {
			if c.isOwn(later, began) || later.at.Before(began.at.Add(-time.Second)) {
				missedSchema = later
			}
		}
		c.mu.Unlock()
		if missed != nil {
			c.fail("a value from before a commit: %+v lacks that of %v before the read, in request %+v",
				cell, began.at.Sub(missed.at), c.request)
		}
		if missedSchema != nil {
			c.fail("a value from before a change of the schema, %v before the read", began.at.Sub(missedSchema.at))
		}
	}
}

func (c *caller) isOwn(done *commit, began instant) bool {
	return done.by == c.server && done.reported != 0 && done.reported < began.seq
}

func (c *caller) mustSee(done *commit, began instant) bool {
	olderThan := func(d time.Duration) bool { return done.at.Before(began.at.Add(-d)) }
	switch {
	case c.isOwn(done, began), olderThan(time.Second), c.Poll > 0 && olderThan(c.Poll):
		return true
	case c.request == nil:
		return c.Poll == 0 && done.seq < began.seq
	case c.request.Writing:
		return done.seq < began.seq
	}
	return (c.Poll == 0 || c.request.IgnoresPoll) && done.seq < c.requestBegan.seq
}
