package sqllog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gencache/gencache/internal/sql/sqltext"
	"github.com/gencache/gencache/internal/validity/deps"
	"github.com/gencache/gencache/internal/validity/touch"
)

// A Session tracks the queries of one connection, for a driver that is not used through database/sql. It knows whether
// the connection leads to a replica, and which schemas it searches. Like the connection, it is not safe for concurrent
// use.
type Session struct {
	log *Log
	ask func(ctx context.Context, query string) (string, error)

	settings    settings
	askedUnder  *catalog // when the settings were read; nil if they may have changed since
	temporary   []string // the temporary tables that the connection has made, in lower case
	transaction bool     // its statements have begun one
	savepoint   string   // the savepoint that began it, on SQLite
}

// NewSession returns a session for one connection. The function ask runs a query on that connection, without tracking
// it, and returns the text of its only row and column. It is called once for a connection to the primary, and before
// each tracked query on a replica.
func (l *Log) NewSession(ask func(ctx context.Context, query string) (string, error)) *Session {
	return &Session{log: l, ask: ask}
}

// Track must be called before each statement that the connection runs, with that statement's context. In a loader it
// does what [Log.DependOnQuery] does. If the connection leads to a replica, the value also counts as no newer than
// what that replica has applied.
func (s *Session) Track(ctx context.Context, text string, inTransaction bool) {
	s.track(ctx, text, inTransaction)
	s.observe(text, true)
}

func (s *Session) track(ctx context.Context, text string, inTransaction bool) {
	s.log.track(ctx, func(c *catalog) error {
		if inTransaction {
			return errInTransaction
		}
		if err := s.readSettings(ctx, c); err != nil {
			return err
		}
		if s.settings.Unsafe != "" {
			return errors.New("its connection has " + s.settings.Unsafe)
		}
		for _, name := range s.temporary {
			if c.tables[name] != nil && strings.Contains(strings.ToLower(text), name) {
				return fmt.Errorf("its connection has made a temporary table %q", name)
			}
		}
		if err := s.log.dependOnQuery(ctx, c, text, s.settings.Path); err != nil || s.settings.Server == c.Server {
			return err
		}
		return s.declarePosition(ctx, c)
	})
}

// readSettings asks the connection about itself. A new catalog may mean a new primary, so it asks again then.
func (s *Session) readSettings(ctx context.Context, c *catalog) error {
	if s.askedUnder == c {
		return nil
	}
	answer, err := s.ask(ctx, s.log.dialect.sessionQuery())
	if err == nil {
		s.settings = settings{}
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
func (s *Session) declarePosition(ctx context.Context, c *catalog) error {
	var head touch.Position
	answer, err := s.ask(ctx, s.log.dialect.headQuery(c.home))
	if err == nil {
		_, err = fmt.Sscan(answer, &head.Epoch, &head.Seq)
	}
	if err != nil {
		return fmt.Errorf("its connection is not to the log's primary, and gencache_log cannot be read there: %w", err)
	}
	deps.From(ctx).ReadAt(head)
	return nil
}

// observe notes what a statement has done to the connection's state.
func (s *Session) observe(text string, succeeded bool) {
	if !sqltext.MayChangeSession(text, s.log.dialect.syntax()) {
		return
	}
	statements := sqltext.Statements(text, s.log.dialect.syntax())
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
			s.transaction, s.savepoint = true, ""
		case first.Is("savepoint") && !s.transaction && s.log.dialect.syntax() == sqltext.SQLite:
			s.transaction, s.savepoint = true, last.Text
		case !succeeded: // it may not have come this far
		case statement.EndsTransaction(), first.Is("release") && strings.EqualFold(last.Text, s.savepoint):
			s.transaction, s.savepoint = false, ""
		}
	}
}
