// Package fakedb is a database's log in memory, for tests of the rules that a store follows on one. Like the real logs,
// it has an outbox of committed changes, which get their positions only when a store asks for that.
package fakedb

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/validity/deps"
	"github.com/gencache/gencache/internal/validity/feed"
	"github.com/gencache/gencache/internal/validity/touch"
	"github.com/gencache/gencache/internal/validity/writers"
)

// Schema is the scope that every tracked value depends on.
const Schema = "sql:"

// A Database is safe for concurrent use.
type Database struct {
	// MaxUnnumbered is the most changes that a check reads from the outbox, or that are numbered one by one.
	MaxUnnumbered int
	// PageSize is the most numbered changes that a check returns.
	PageSize int

	mu       sync.Mutex
	start    touch.Position // before the first of numbered
	numbered []touch.Change
	outbox   []row
	commits  int
	schema   int // counts the changes of the catalog
	compared int // how many of those have their touch
}

type row struct {
	commit int
	change touch.Change
}

// New returns a database with an empty log.
func New() *Database {
	return &Database{MaxUnnumbered: 1000, PageSize: 1000, start: touch.Position{Epoch: 1}}
}

// Scope returns a scope with a mask.
func Scope(name string, columns touch.Columns) touch.Scope {
	scope := touch.NewScope(name)
	scope.Columns = columns
	return scope
}

// Commit adds a change to the outbox, as a trigger does.
func (d *Database) Commit(scopes ...touch.Scope) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.commit(scopes...)
}

func (d *Database) commit(scopes ...touch.Scope) {
	d.commits++
	d.outbox = append(d.outbox, row{d.commits, touch.Change{ID: strconv.Itoa(d.commits), Scopes: scopes}})
}

// ChangeSchema changes the catalog, which touches nothing until a store has compared it.
func (d *Database) ChangeSchema() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.schema++
}

// Trim forgets all numbered changes but the last few.
func (d *Database) Trim(keep int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	n := max(len(d.numbered)-keep, 0)
	d.start.Seq += uint64(n)
	d.numbered = d.numbered[n:]
}

// Restart loses the log and the outbox, and begins a new epoch.
func (d *Database) Restart() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.start = touch.Position{Epoch: d.start.Epoch + 1}
	d.numbered = nil
	d.outbox = nil
}

// EmptyOutbox deletes the unnumbered changes without a trace.
func (d *Database) EmptyOutbox() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.outbox = nil
}

// Unnumbered returns how many changes are in the outbox.
func (d *Database) Unnumbered() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.outbox)
}

func (d *Database) head() touch.Position {
	return touch.Position{Epoch: d.start.Epoch, Seq: d.start.Seq + uint64(len(d.numbered))}
}

func (d *Database) number() {
	if len(d.outbox) > d.MaxUnnumbered {
		d.outbox = []row{{change: touch.Change{Scopes: []touch.Scope{touch.NewScope(touch.Reset)}}}}
	}
	for _, r := range d.outbox {
		d.numbered = append(d.numbered, r.change)
	}
	d.outbox = nil
}

func (d *Database) check(after touch.Position, cursor string) touch.Check {
	c := touch.Check{From: after, Head: d.head(), Cursor: strconv.Itoa(d.commits)}
	if after.Epoch != d.start.Epoch || after.Seq < d.start.Seq {
		c.From = d.start
	}
	rest := d.numbered[c.From.Seq-d.start.Seq:]
	c.Numbered = slices.Clone(rest[:min(len(rest), d.PageSize)])
	seen, _ := strconv.Atoi(cursor) // an empty cursor has seen nothing
	if c.From != after {
		seen = 0
	}
	for _, r := range d.outbox {
		if r.commit > seen {
			c.Unnumbered = append(c.Unnumbered, r.change)
		}
	}
	if len(c.Unnumbered) > d.MaxUnnumbered {
		c.Unnumbered = nil
		c.Incomplete = true
	}
	return c
}

// Options are the settings of one process's Log.
type Options struct {
	Poll         time.Duration
	SingleWriter bool
	MaxChecks    int
	// Link, if set, carries each statement to the database. It may delay the statement, or fail before or after it.
	Link func(ctx context.Context, statement func()) error
}

// A Log is one process's way to a Database. It is a gencache.Log with a feed.Checker.
type Log struct {
	feed.Checked
	Registry writers.Registry
	// These count the calls.
	Checks, Comparisons, Numberings, Appends atomic.Int64

	db      *Database
	options Options
	schema  int // as this process last saw it; the database's lock guards it
}

// NewLog returns a process's log.
func (d *Database) NewLog(o Options) *Log {
	l := &Log{db: d, options: o}
	l.Checked = feed.NewChecked(checker{l})
	return l
}

func (l *Log) run(ctx context.Context, calls *atomic.Int64, statement func()) error {
	calls.Add(1)
	locked := func() {
		l.db.mu.Lock()
		defer l.db.mu.Unlock()
		statement()
	}
	if l.options.Link != nil {
		return l.options.Link(ctx, locked)
	}
	locked()
	return nil
}

// Track makes the values that a query with ctx counts for depend on the schema and on scopes, as a tracked pool does.
func (l *Log) Track(ctx context.Context, scopes ...touch.Scope) {
	for _, collector := range l.Registry.Loaders(ctx) {
		track(collector, scopes)
	}
}

func track(c *deps.Collector, scopes []touch.Scope) {
	c.DependOn(Schema)
	c.DependOnScopes(scopes)
}

// Append implements gencache.Log.
func (l *Log) Append(ctx context.Context, scopes []gencache.Scope) (head gencache.Position, err error) {
	err = l.run(ctx, &l.Appends, func() {
		l.db.number()
		for _, scope := range scopes {
			l.db.numbered = append(l.db.numbered, touch.Change{Scopes: []touch.Scope{touch.NewScope(string(scope))}})
		}
		head = l.db.head()
	})
	return head, err
}

// Read implements gencache.Log.
func (*Log) Read(context.Context, gencache.Position, time.Duration) (gencache.Page, error) {
	return gencache.Page{}, errors.New("fakedb: a store must not call Read on a log that has a Checker")
}

type checker struct{ *Log }

func (c checker) Check(ctx context.Context, after touch.Position, cursor string) (found touch.Check, err error) {
	err = c.run(ctx, &c.Checks, func() { found = c.db.check(after, cursor) })
	return found, err
}

func (c checker) Number(ctx context.Context) error { return c.run(ctx, &c.Numberings, c.db.number) }

func (c checker) Compare(ctx context.Context) (changed bool, err error) {
	err = c.run(ctx, &c.Comparisons, func() {
		if c.db.compared < c.db.schema {
			c.db.compared = c.db.schema
			c.db.commit(touch.NewScope(Schema))
		}
		changed = c.schema < c.db.schema
		c.schema = c.db.schema
	})
	return changed, err
}

func (c checker) CatalogChanges() uint64 {
	c.db.mu.Lock()
	defer c.db.mu.Unlock()
	return uint64(c.schema)
}

func (c checker) Writers() *writers.Registry { return &c.Registry }
func (c checker) Poll() time.Duration        { return c.options.Poll }
func (c checker) MaxChecks() int             { return max(c.options.MaxChecks, 1) }
func (c checker) SingleWriter() bool         { return c.options.SingleWriter }
