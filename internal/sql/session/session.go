// Package session follows the state of one connection: its settings, its temporary tables and its transaction.
package session

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqltext"
	"github.com/gencache/gencache/internal/sql/track"
	"github.com/gencache/gencache/internal/validity/deps"
	"github.com/gencache/gencache/internal/validity/touch"
)

// A Session tracks the queries of one connection. It knows whether the connection leads to a replica, and which
// schemas it searches. Like the connection, it is not safe for concurrent use.
type Session struct {
	tracker *track.Tracker
	dialect catalog.Dialect
	ask     func(ctx context.Context, query string) (string, error)

	settings    catalog.Settings
	askedUnder  *catalog.Catalog // when the settings were read; nil if they may have changed since
	temporary   []string         // the temporary tables that the connection has made, in lower case
	Transaction bool             // its statements have begun one
	savepoint   string           // the savepoint that began it, on SQLite
}

// New returns a session for one connection. The function ask runs a query on that connection, without tracking
// it, and returns the text of its only row and column. It is called once for a connection to the primary, and before
// each tracked query on a replica.
func New(tracker *track.Tracker, ask func(ctx context.Context, query string) (string, error)) *Session {
	return &Session{tracker: tracker, dialect: tracker.Catalogs.Dialect, ask: ask}
}

// Track must be called before each statement that the connection runs, with that statement's context. In a loader it
// makes the value depend on what the statement reads. If the connection leads to a replica, the value also counts as
// no newer than what that replica has applied.
func (s *Session) Track(ctx context.Context, text string, inTransaction bool) {
	s.Before(ctx, text, inTransaction)
	s.After(text, true)
}

// Before is the first half of Track, for a caller that learns how the statement ended.
func (s *Session) Before(ctx context.Context, text string, inTransaction bool) {
	if collector := deps.From(ctx); collector != nil {
		if err := s.declare(ctx, collector, text, inTransaction); err != nil {
			track.Refuse(collector, err)
		}
	}
}

func (s *Session) declare(ctx context.Context, collector *deps.Collector, text string, inTransaction bool) error {
	c, err := s.tracker.Catalog(ctx, collector)
	if err != nil {
		return err
	}
	if inTransaction {
		return errors.New("it runs in a transaction, whose snapshot may be old or may never commit")
	}
	if err := s.readSettings(ctx, c); err != nil {
		return err
	}
	if s.settings.Unsafe != "" {
		return errors.New("its connection has " + s.settings.Unsafe)
	}
	plan := s.tracker.Plan(c, text, s.settings.Path)
	for _, name := range s.temporary {
		if slices.Contains(plan.Tables, name) {
			return fmt.Errorf("its connection has made a temporary table %q", name)
		}
	}
	if err := plan.Declare(ctx, collector, nil); err != nil || s.settings.Server == c.Server {
		return err
	}
	return s.declarePosition(ctx, c)
}

// readSettings asks the connection about itself. A new catalog may mean a new primary, so it asks again then.
func (s *Session) readSettings(ctx context.Context, c *catalog.Catalog) error {
	if s.askedUnder == c {
		return nil
	}
	answer, err := s.ask(ctx, s.dialect.SessionQuery())
	if err == nil {
		s.settings = catalog.Settings{}
		err = json.Unmarshal([]byte(answer), &s.settings)
	}
	if err != nil {
		return fmt.Errorf("reading its connection's settings: %w", err)
	}
	s.askedUnder = c
	return nil
}

// declarePosition reads the head of the log on a replica. The replica has every commit that is numbered up to there,
// and will still have when the query runs.
func (s *Session) declarePosition(ctx context.Context, c *catalog.Catalog) error {
	var head touch.Position
	answer, err := s.ask(ctx, s.tracker.Journal.HeadQuery(c))
	if err == nil {
		_, err = fmt.Sscan(answer, &head.Epoch, &head.Seq)
	}
	if err != nil {
		return fmt.Errorf("its connection is not to the log's primary, and gencache_log cannot be read there: %w", err)
	}
	deps.From(ctx).ReadAt(head)
	return nil
}

// After notes what a statement has done to the connection's state.
func (s *Session) After(text string, succeeded bool) {
	if !sqltext.MayChangeSession(text, s.dialect.Traits().Syntax) {
		return
	}
	statements := sqltext.Statements(text, s.dialect.Traits().Syntax)
	if !succeeded && len(statements) == 1 {
		return
	}
	s.askedUnder = nil
	for _, statement := range statements {
		if name, ok := statement.TemporaryTable(); ok && !slices.Contains(s.temporary, strings.ToLower(name)) {
			s.temporary = append(s.temporary, strings.ToLower(name))
		}
		first, last := statement.At(0), statement.At(len(statement)-1)
		switch {
		case statement.BeginsTransaction():
			s.Transaction = true
			s.savepoint = ""
		case first.Is("savepoint") && !s.Transaction && s.dialect.Traits().SavepointBegins:
			s.Transaction = true
			s.savepoint = last.Text
		case !succeeded: // it may not have come this far
		case statement.EndsTransaction(), first.Is("release") && strings.EqualFold(last.Text, s.savepoint):
			s.Transaction = false
			s.savepoint = ""
		}
	}
}
