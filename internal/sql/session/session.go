// Package session follows what the statements of a connection do: which tables they write, how they change its
// settings, and where its transactions begin and end.
//
// It has two uses for that. It tells the process's [writers.Registry], so that the process sees its own writes at once.
// And it decides whether a query's result may be cached, and then tells the running loaders what that depends on.
//
// A driver's adapter calls [Session.Track] and [Session.Start] before each statement, and [Session.Finish] when its rows
// have been closed. Whatever is not understood counts as having done everything.
package session

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/shapes"
	"github.com/gencache/gencache/internal/sql/sqltext"
	"github.com/gencache/gencache/internal/sql/track"
	"github.com/gencache/gencache/internal/validity/deps"
	"github.com/gencache/gencache/internal/validity/touch"
	"github.com/gencache/gencache/internal/validity/writers"
)

// A Session is the state of one connection. Like the connection, it is not safe for concurrent use.
type Session struct {
	pool *Pool
	ask  catalog.Ask

	settings *Settings    // nil if they have not been read since they may last have changed
	tx       *transaction // nil if none is open
	openRows int          // how many statements have started and not finished
	heard    time.Time    // when the server last heard from it; zero if it has not been made yet

	// These are atomic for the sake of Close.
	standing atomic.Int32               // pristine, changed or closed
	open     atomic.Pointer[writers.Tx] // that of tx

	hasState bool // it has changed its settings, or run code that may hold a lock
	implicit bool // see [Settings.Implicit]

	// These are MySQL's states that no query can show.
	temporary       []string // the temporary tables that its statements have made, in lower case
	hiddenTemporary bool     // a procedure may have made others since the connection was handed out
	lockedTables    bool
	nextIsolation   bool // SET TRANSACTION is waiting for its transaction
	uses            int  // how often USE may have changed its database
}

// The standings of a session.
const (
	pristine = iota // its settings are those of a new connection
	changed         // they may differ
	closed
)

// NewSession returns the session of a new connection, on which ask runs queries without showing them to the session.
func (p *Pool) NewSession(ask catalog.Ask) *Session {
	s := &Session{pool: p}
	s.ask = func(ctx context.Context, query string) (string, error) {
		answer, err := ask(ctx, query)
		if err == nil {
			s.heard = time.Now()
		}
		return answer, err
	}
	return s
}

// Connected is called when a connection that was put off has been made.
func (s *Session) Connected() { s.heard = time.Now() }

// longestSilence is how long a connection may give hits without a word to its server.
const longestSilence = time.Second

// KeepAlive is called for a hit. Servers and proxies close a connection, or end a transaction, that seems idle, and
// drivers look at one only after it has rested in the pool. So the application's next write would fail after a long run
// of hits. After an error the caller sends its query, to which the driver gives its own.
func (s *Session) KeepAlive(ctx context.Context) error {
	if s.heard.IsZero() || s.pool.syntax == sqltext.SQLite || time.Since(s.heard) < longestSilence {
		return nil
	}
	_, err := s.askInTransaction(ctx, "SELECT 1")
	return err
}

// Uses returns a number that changes when USE may have changed the connection's database.
func (s *Session) Uses() int { return s.uses }

// Track makes the values that are being loaded depend on what st reads, or keeps them from being stored. If the
// connection leads to a replica, they also count as no newer than what that has applied.
func (s *Session) Track(ctx context.Context, st *Statement, args []driver.NamedValue) {
	if st.command != noCommand && s.pool.CleanTransactions { // each query in the transaction answers for itself
		return
	}
	for _, collector := range s.pool.writers.Loaders(ctx) {
		if err := s.declare(ctx, collector, st, args); err != nil {
			track.Refuse(collector, err)
		}
	}
}

// TrackExec is Track for a statement whose rows nobody reads. It gives a loader nothing to build a value from, so it
// does not count against other loaders when its context is lost.
func (s *Session) TrackExec(ctx context.Context, st *Statement, args []driver.NamedValue) {
	if deps.From(ctx) != nil {
		s.Track(ctx, st, args)
	}
}

var errReadsLast = errors.New("it asks about the statement before it")

func (s *Session) declare(ctx context.Context, collector *deps.Collector, st *Statement, args []driver.NamedValue) error {
	if err := s.Refusal(); err != nil {
		return err
	}
	c, err := s.pool.Tracker.Catalog(ctx, collector)
	switch {
	case err != nil:
		return err
	case st.command == begin:
		return errInTransaction
	case st.Text == "" && st.effects == anything:
		return errors.New("its text cannot be seen")
	case st.effects.has(readsElsewhere):
		return errors.New("it was prepared before its connection changed its database")
	case st.ReadsLast(): // a question to the connection would change the answer
		return errReadsLast
	case !st.IsQuery():
		// The same holds here, and the question would keep SET TRANSACTION from being its transaction's first statement.
		if err := s.pool.Tracker.Plan(c, st.Text, c.Path).Err; err != nil {
			return err
		}
	}
	settings, err := s.admit(ctx, c, st)
	if err != nil {
		return err
	}
	if err := s.pool.Plan(st, settings).Declare(ctx, collector, args); err != nil || settings.Server == c.Server {
		return err
	}
	return s.declarePosition(ctx, collector, c)
}

// declarePosition reads the head of the log on a replica. The replica has every commit that is numbered up to there,
// and will still have when the query runs.
func (s *Session) declarePosition(ctx context.Context, collector *deps.Collector, c *catalog.Catalog) error {
	if s.tx != nil { // if the head cannot be read, the error would abort the application's transaction
		return errInTransaction
	}
	var head touch.Position
	answer, err := s.ask(ctx, s.pool.Tracker.Journal.HeadQuery(c))
	if err == nil {
		_, err = fmt.Sscan(answer, &head.Epoch, &head.Seq)
	}
	if err != nil {
		return fmt.Errorf("its connection is not to the log's primary, and gencache_log cannot be read there: %w", shapes.Hide(err))
	}
	collector.ReadAt(head)
	return nil
}

// A Run is a statement that has started.
type Run struct {
	statement *Statement
	effects   effects
	began     bool // no transaction was open before it
}

// Start is called before st is sent. Each call needs one of [Session.Finish] or [Session.Skip].
func (s *Session) Start(st *Statement) Run {
	e, tables := s.pool.resolve(st)
	r := Run{statement: st, effects: e}
	s.openRows++
	if s.tx == nil && s.mayBegin(st, e) {
		s.begin()
		r.began = true
	}
	tx := s.tx
	if tx == nil {
		return r
	}
	tx.effects |= e
	if e.has(writesAny) {
		tx.WriteAll()
	} else if e.has(writes) {
		tx.Write(tables)
	}
	if e.has(writes | writesAny | locks | changesIsolation) {
		tx.clean = false
	}
	return r
}

// Matters reports whether the session has to know when r ends, and how. If not, r may be finished at once.
func (s *Session) Matters(r Run) bool {
	return r.effects != 0 || r.statement.command != noCommand || s.tx != nil || s.pool.syntax == sqltext.SQLite
}

// Skip is called for a statement that was not sent after all.
func (s *Session) Skip(r Run) {
	s.openRows--
	if r.began {
		s.end(false)
	}
}

// Finish is called when a statement has ended and its rows have been closed.
func (s *Session) Finish(r Run, succeeded bool) {
	s.openRows--
	s.heard = time.Now()
	s.noteState(r, succeeded)
	if r.effects.has(changesSchema) {
		s.pool.writers.ChangedSchema()
	} else if r.effects.has(writes | writesAny | locks) {
		s.pool.writers.Wrote()
	}
	if succeeded {
		s.succeed(r)
	} else {
		s.fail(r)
	}
	if s.tx != nil && r.effects.has(mayEnd) {
		s.doubt()
	}
}

// Fail is called when something other than a statement has failed, such as the preparing of one.
func (s *Session) Fail() {
	if s.pool.syntax == sqltext.Postgres {
		s.fail(Run{statement: &Statement{}})
	}
}

// noteState records what a statement has done to the connection, apart from its transaction.
func (s *Session) noteState(r Run, succeeded bool) {
	if r.effects.has(changesSession) {
		s.changeSettings(r.statement.temporary)
	}
	if s.pool.syntax != sqltext.MySQL {
		return
	}
	s.implicit = s.implicit || r.effects.has(changesAutocommit)
	s.hiddenTemporary = s.hiddenTemporary || r.effects.has(hidesTemporary)
	s.nextIsolation = s.nextIsolation || r.effects.has(changesIsolation)
	if r.effects.has(changesDatabase) {
		s.uses++
	}
	switch r.statement.command {
	case lockTables:
		s.lockedTables = true
	case unlockTables:
		s.lockedTables = s.lockedTables && !succeeded
	}
}

// MayWait reports whether a query of this connection may wait for another connection's. It may not if that one could
// be waiting for a lock of its own.
func (s *Session) MayWait() bool { return s.tx == nil && !s.hasState }

// Forget makes the session read its settings again, because a hook may have changed them.
func (s *Session) Forget() { s.settings = nil }

// Release is called when the connection goes back to its pool, where it may stay for long. A transaction that has
// perhaps ended must not keep values from being served meanwhile. If Release fails, the connection has to be closed.
func (s *Session) Release() error {
	// Whoever gets the connection next cannot count on a temporary table in place of a real one.
	s.hiddenTemporary = false
	if s.tx == nil || !s.tx.doubtful || s.implicit && !s.tx.effects.has(writes|writesAny) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	return s.probe(ctx)
}

// Close is called when the connection has been closed, which rolls its transaction back. Unlike the other methods, it
// may be called from any goroutine.
func (s *Session) Close() {
	if tx := s.open.Load(); tx != nil {
		tx.End(false)
	}
	if s.standing.Swap(closed) == changed {
		s.pool.changed.Add(-1)
	}
}
