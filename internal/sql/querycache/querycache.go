// Package querycache answers queries from a [gencache.Cache]. It is all that sqlcache and pgxcache have in common.
//
// It decides whether a query may be cached, makes its key, and records its rows. It has no load path of its own: a load
// is the query itself, run on a tracked connection inside a Fetch, so the session tells the loader what it depends on.
package querycache

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/engine"
	"github.com/gencache/gencache/internal/engine/fetch"
	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/session"
	"github.com/gencache/gencache/internal/sql/shapes"
	"github.com/gencache/gencache/internal/sql/track"
)

// Name is the name of the cache in its store.
const Name = shapes.CacheName

const (
	// maxResultBytes is the most that is read ahead. A larger result streams, and is not kept.
	maxResultBytes = 2 << 20
	// patience is how long rows are read ahead after the first, unless callers are known to want them all.
	patience = 250 * time.Millisecond
	// cheapLoad is a generous round trip to a server nearby.
	cheapLoad = 500 * time.Microsecond
)

// Options configure a [Cache].
type Options struct {
	Store  *gencache.Store
	Pool   *session.Pool
	Shapes *shapes.Table
	Logger *slog.Logger

	// MaxBytes is the store's.
	MaxBytes int64
	Remote   gencache.Remote
	// Version keeps apart, in the remote, the results of drivers that give different values for the same rows.
	Version string
}

// A Cache holds the results of one pool's queries. It is safe for concurrent use.
type Cache[C Column] struct {
	Options
	results *engine.Cache[*Result[C]]

	maxBytes   int64        // of a result
	remoteTime atomic.Int64 // how long the quickest read of the remote has taken
	warned     atomic.Bool  // of a table that is not watched
}

// New adds a cache of results to a store.
func New[C Column](o Options) (*Cache[C], error) {
	// An entry may take an eighth of the store, and a result's spare capacity may double it.
	c := &Cache[C]{Options: o, maxBytes: min(maxResultBytes, o.MaxBytes/20)}
	var err error
	c.results, err = engine.New((*engine.Store)(o.Store), Name, engine.Options[*Result[C]]{
		Queries: true,
		Shared:  true,
		Size:    (*Result[C]).size,
		Equal:   (*Result[C]).equal,
		Remote:  o.Remote,
		Codec:   resultCodec[C]{gencache.ExactCodec[sent[C]]()},
		Version: o.Version,
		Local:   func(r *Result[C]) bool { return c.isCheap(r.took) },
	})
	return c, err
}

// isCheap reports whether a load that took so long gains nothing from the remote.
func (c *Cache[C]) isCheap(took time.Duration) bool {
	return took < max(cheapLoad, 2*time.Duration(c.remoteTime.Load()))
}

// A Query is one call.
type Query struct {
	Statement *session.Statement
	Args      []driver.NamedValue

	// These are the other things on which a driver's values may depend.
	Prepared bool
	Options  []any

	// Session is that of the connection. If it is nil, the query may run on any connection of the pool, and is cached
	// only while those are all alike.
	Session *session.Session
	// Alone keeps the query from waiting for another's load, which might be waiting for this one's connection.
	Alone bool
}

// A Source runs a query on a tracked connection.
type Source[C Column] interface {
	// Open sends the query. It returns the columns, and the session of the connection. After an error nothing is open.
	Open(ctx context.Context) ([]C, *session.Session, error)
	// Next reads a row, or returns [io.EOF]. The row's bytes are good until the next call.
	Next(row []driver.Value) error
	// Close ends the query.
	Close() error
}

// ErrUnshareable is returned by a source's Open, with the query left open, if its columns cannot be recorded.
var ErrUnshareable = errors.New("the driver gives a type that the cache does not know")

// An Answer is the rows of a query, or the first of them.
type Answer[C Column] struct {
	// Result is nil if the query has not been run, and the caller has to run it.
	Result *Result[C]
	// Hit says that the source was not opened.
	Hit bool
	// Partial says that the source has more to give, or an error to report, and that the caller has to close it.
	Partial bool
	// Err is what the source gave in place of the row that follows Result.
	Err error

	shape *shapes.Shape

	// These are set if the caller has to run the query.
	refusal error
	start   time.Time
}

// Sent is called when the caller has run the query itself, and the driver has returned its rows or an error.
func (a *Answer[C]) Sent() {
	if a.refusal != nil {
		a.shape.Pass(shapes.Refusal(a.refusal), time.Since(a.start))
	}
}

// Ended is called when the caller has read a partial answer to its end.
func (a *Answer[C]) Ended() { a.shape.ReadToEnd.Store(true) }

// Fetch answers a query from the cache, or else from source. The only error is that of the source's Open.
func (c *Cache[C]) Fetch(ctx context.Context, q *Query, source Source[C]) (Answer[C], error) {
	if !q.Statement.IsQuery() && !q.Statement.IsLockingQuery() {
		return Answer[C]{}, nil
	}
	if ctx.Err() != nil { // the driver has its own words for that
		return Answer[C]{}, nil //nolint:nilerr // the caller runs the query
	}
	start := time.Now()
	_, text := q.Statement.Describe()
	l := &load[C]{cache: c, source: source, shape: c.Shapes.Get(text)}
	l.shape.Call()
	id, err := c.admit(ctx, q, l)
	if err != nil {
		return Answer[C]{shape: l.shape, refusal: err, start: start}, nil
	}

	ctx = engine.WithTrace(ctx, l.observe)
	if q.Alone || q.Session != nil && !q.Session.MayWait() {
		ctx = engine.WithoutJoining(ctx)
	}
	if took := time.Duration(l.shape.LoadTime.Load()); c.Remote != nil && took > 0 && c.isCheap(took) {
		ctx = engine.WithoutRemote(ctx)
	}
	k := key.Key(gencache.RecordKey("query", id))
	result, err := fetch.One(ctx, c.results, &k, l.run)
	switch {
	case l.ran:
		l.shape.SetUnkeyed(l.plan.Unkeyed)
		l.shape.Miss(l.cause(q), time.Since(start))
		return l.answer, l.openErr
	case err != nil:
		// Another caller's load has failed or given up, or the store is closed. That caller's error may be about its own
		// connection, so this one asks the database itself.
		return Answer[C]{shape: l.shape, refusal: shapes.ErrOtherLoad, start: start}, nil
	case q.Session != nil && q.Session.KeepAlive(ctx) != nil:
		return Answer[C]{shape: l.shape, refusal: shapes.ErrConnectionLost, start: start}, nil
	}
	l.shape.Hit(time.Since(start), result.took)
	return Answer[C]{Result: result, Hit: true}, nil
}

// admit returns the key of a query that should go through the cache, and gives l the settings that are part of that key.
func (c *Cache[C]) admit(ctx context.Context, q *Query, l *load[C]) (id [16]byte, err error) {
	switch {
	case q.Statement.IsLockingQuery():
		return id, shapes.ErrLocks
	case c.results.Bypassed(ctx):
		return id, shapes.ErrBypassed
	}
	if q.Session != nil {
		if err := q.Session.Refusal(); err != nil {
			return id, err
		}
	}
	current, err := c.Pool.Tracker.Catalog(ctx, nil)
	if err != nil {
		return id, shapes.ErrNoCatalog
	}
	if current.Version == 0 { // the store warns of that
		return id, shapes.ErrNotInstalled
	}
	if q.Session != nil {
		if l.settings, err = q.Session.Admit(ctx, current, q.Statement); err != nil {
			return id, err
		}
	} else if l.settings = c.Pool.Uniform(); l.settings == nil {
		return id, shapes.ErrNoSession
	}
	plan := c.Pool.Plan(q.Statement, l.settings)
	switch {
	case errors.Is(plan.Err, track.ErrUnwatched):
		return id, c.unwatched(current, plan)
	case plan.Err != nil:
		return id, plan.Err
	case len(plan.Tables) == 0: // the holder of a lock asks SELECT 1 to learn whether its connection is still there
		return id, shapes.ErrNoTable
	case plan.UsesAllow:
		return id, shapes.ErrUsesAllow
	case plan.IsDivided(ctx): // a hit would pass all its rows on to every key
		return id, shapes.ErrDivided
	}
	l.plan = plan
	digest, _ := q.Statement.Describe()
	id, ok := keyOf(digest, &l.settings.Key, q, plan.Lists)
	if !ok {
		return id, shapes.ErrArgument
	}
	if !l.shape.Worth(id[0]) {
		return id, shapes.ErrLeftAlone
	}
	return id, nil
}

// unwatched returns the reason why a plan's tables are not all watched. It warns, once, if Install would mend that.
func (c *Cache[C]) unwatched(current *catalog.Catalog, plan *track.Plan) error {
	wanted := func(t *catalog.Table) bool { return t.IsView || len(t.Watchers()) > 0 }
	for _, name := range plan.Tables {
		if !slices.ContainsFunc(current.Tables[name], wanted) {
			return shapes.ErrNeverWatched
		}
	}
	if !c.warned.Load() && !c.warned.Swap(true) {
		c.Logger.Warn("gencache: queries of tables that are not watched go to the database; call Install after the migrations",
			"cause", plan.Err)
	}
	return plan.Err
}

// Installed is called after Install, so that a table that is made later gets a warning of its own.
func (c *Cache[C]) Installed() {
	c.warned.Store(false)
	c.Shapes.Installed()
}

// A load is one call's way through the cache. It runs on the caller's goroutine.
type load[C Column] struct {
	cache    *Cache[C]
	source   Source[C]
	shape    *shapes.Shape
	settings *session.Settings // those in the key
	plan     *track.Plan

	missed  shapes.Cause // why it missed, or better, why its result was not stored
	ran     bool
	answer  Answer[C]
	openErr error
}

var errSessionChanged = errors.New("its connection has other settings than the pool's first")

// run is the loader. It returns when the result is complete or has been given up, so no other caller ever waits for this
// one to read its rows.
func (l *load[C]) run(ctx context.Context) (*Result[C], error) {
	l.ran = true
	start := time.Now()
	columns, s, err := l.source.Open(ctx)
	if err != nil && !errors.Is(err, ErrUnshareable) {
		l.openErr = err
		return nil, err
	}
	r := newResult(columns)
	r.ordered = l.plan.Ordered
	l.answer = Answer[C]{Result: r, Partial: true, shape: l.shape}
	if err == nil && !s.Has(l.settings) {
		err = errSessionChanged
	}
	if err == nil {
		err = l.readAhead(r)
	}
	switch {
	case l.answer.Err != nil:
		return nil, err
	case errors.Is(err, shapes.ErrTooLarge):
		l.missed = shapes.Refusal(err)
		return nil, gencache.ErrNotFound // there is no result to keep, and nothing has failed
	case err != nil:
		l.missed = shapes.Refusal(err)
		return nil, err // it says nothing about the rows, so verification must not take it for a difference
	}
	l.answer.Partial = false
	if l.answer.Err = l.source.Close(); l.answer.Err != nil {
		return nil, l.answer.Err
	}
	r.took = time.Since(start)
	l.shape.LoadTime.Store(int64(r.took))
	return r, nil
}

// readAhead reads all rows into r, or says why it has stopped.
func (l *load[C]) readAhead(r *Result[C]) error {
	row := make([]driver.Value, len(r.Columns))
	var firstRow time.Time
	for {
		if err := l.source.Next(row); err == io.EOF { //nolint:errorlint // database/sql compares it so, and a wrapped one is a lost connection
			return nil
		} else if err != nil {
			l.answer.Err = err
			return err
		}
		switch {
		case !r.add(row):
			return ErrUnshareable
		case r.bytes > l.cache.maxBytes:
			return shapes.ErrTooLarge
		case r.Rows == 1:
			firstRow = time.Now()
		case time.Since(firstRow) > patience && !l.shape.ReadToEnd.Load():
			return shapes.ErrTooSlow
		}
	}
}

// cause returns why the database had to answer q.
func (l *load[C]) cause(q *Query) shapes.Cause {
	switch {
	case l.openErr != nil || l.answer.Err != nil: // the driver's error may quote an argument
		return shapes.Refusal(shapes.ErrFailed)
	case l.missed == shapes.Cause{}:
		return shapes.Verified
	}
	return l.missed.Refine(q.Statement.Text, q.Args)
}

// observe notes what the cache reports of the call.
func (l *load[C]) observe(e event.Event) {
	switch e.Kind {
	case event.Miss, event.NotStored:
		l.missed = shapes.CauseOf(&e)
	case event.Mismatch:
		l.shape.Mismatches.Add(1)
	case event.RemoteRead:
		if least := l.cache.remoteTime.Load(); e.Err == nil && (least == 0 || int64(e.Duration) < least) {
			l.cache.remoteTime.CompareAndSwap(least, int64(e.Duration))
		}
	}
}
