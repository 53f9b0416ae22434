package session

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/shapes"
	"github.com/gencache/gencache/internal/sql/sqltext"
)

// Settings are a connection's answer to its dialect's SessionQuery. They do not change once they have been read.
type Settings struct {
	catalog.Settings
	Replica       flag            `json:"replica"`       // the server says that it is one
	ReadCommitted flag            `json:"readCommitted"` // that is the default level, on PostgreSQL
	Implicit      flag            `json:"implicit"`      // transactions begin without a statement that begins them
	Temporary     []string        `json:"temporary"`     // the temporary tables, where the server can list them
	Results       json.RawMessage `json:"results"`       // the role, and every setting that can change a result

	// Key is equal for connections on which a query gives the same result.
	Key [sha256.Size]byte `json:"-"`

	answer  string
	catalog *catalog.Catalog // under which they were read
}

// A flag is a truth value in JSON. Databases without a boolean type give a number.
type flag bool

func (f *flag) UnmarshalJSON(text []byte) error {
	*f = string(text) == "true" || string(text) == "1"
	return nil
}

// The reasons why the queries of a connection cannot be tracked.
var (
	errInTransaction   = errors.New("it runs in a transaction, whose snapshot may be old or may never commit")
	errOpenRows        = errors.New("its connection has another query's rows open, which may hold an old snapshot")
	errLockedTables    = errors.New("its connection has locked tables")
	errNextIsolation   = errors.New("its connection has set the isolation level of its next transaction")
	errImplicit        = errors.New("its connection begins transactions by itself, because of autocommit or completion_type")
	errHiddenTemporary = errors.New("its connection has run a procedure, which may have made temporary tables")
	errOtherDatabase   = errors.New("its connection leads neither to the log's database nor to a server that says it is a replica")
)

// Admit returns the connection's settings, or the reason why what st reads on it now must not be cached. A connection
// that has not been made yet is taken to be like the last new one. Any other is asked, since the server's defaults may
// have changed, or its address may lead to another server by now.
func (s *Session) Admit(ctx context.Context, c *catalog.Catalog, st *Statement) (*Settings, error) {
	if s.heard.IsZero() && s.isPristine() && s.tx == nil && s.Refusal() == nil {
		if initial := s.pool.initial.Load(); initial != nil && initial.catalog == c {
			return initial, s.checkSettings(initial, st)
		}
	}
	return s.admit(ctx, c, st)
}

// Refusal returns a reason why no query can be cached on the connection now, if it knows one without a question. Callers
// ask this before they wait for the catalog, which the connection's own transaction may have locked.
func (s *Session) Refusal() error {
	switch {
	case s.openRows > 0:
		return errOpenRows
	case s.lockedTables:
		return errLockedTables
	case s.nextIsolation:
		return errNextIsolation
	case s.hiddenTemporary:
		return errHiddenTemporary
	case s.tx != nil && !s.tx.clean && !s.tx.doubtful:
		return errInTransaction
	}
	return nil
}

// admit is Admit for a query that is about to run. It goes by the connection's own word.
func (s *Session) admit(ctx context.Context, c *catalog.Catalog, st *Statement) (*Settings, error) {
	if err := s.Refusal(); err != nil {
		return nil, err
	}
	// A new catalog may mean a new primary, or a new schema in the search path.
	known := s.settings != nil && s.settings.catalog == c
	if s.tx != nil && s.tx.doubtful && (!known || !s.implicit) {
		if err := s.probe(ctx); err != nil {
			return nil, err
		}
	}
	if s.tx != nil && !s.tx.clean && !s.implicit {
		return nil, errInTransaction
	}
	if !known {
		if err := s.readSettings(ctx, c); err != nil {
			return nil, fmt.Errorf("reading its connection's settings: %w", shapes.Hide(err))
		}
	}
	if err := s.checkSettings(s.settings, st); err != nil {
		return nil, err
	}
	if s.tx != nil && (!s.tx.clean || s.tx.isolation == defaultLevel && !s.settings.ReadCommitted.isSet()) {
		return nil, errInTransaction
	}
	return s.settings, nil
}

func (f flag) isSet() bool { return bool(f) }

// check returns the reason why no query can be cached under these settings, if there is one.
func (settings *Settings) check() error {
	c := settings.catalog
	switch {
	case settings.Unsafe != "":
		return errors.New("its connection has " + settings.Unsafe)
	case settings.Implicit.isSet():
		return errImplicit
	case settings.Server != c.Server && (!settings.Replica.isSet() || settings.Database != c.Database):
		// A copy of the database has a copy of the log, so what is in the log's tables proves nothing.
		return errOtherDatabase
	}
	return nil
}

func (s *Session) checkSettings(settings *Settings, st *Statement) error {
	if err := settings.check(); err != nil {
		return err
	}
	c := settings.catalog
	for _, names := range [][]string{settings.Temporary, s.temporary} {
		for _, name := range names {
			name = strings.ToLower(name)
			if c.Tables[name] != nil && strings.Contains(strings.ToLower(st.Text), name) {
				return fmt.Errorf("its connection has made a temporary table %q", name)
			}
		}
	}
	return nil
}

func (s *Session) readSettings(ctx context.Context, c *catalog.Catalog) error {
	answer, err := s.askInTransaction(ctx, s.pool.dialect.SessionQuery())
	if err != nil {
		return err
	}
	settings := &Settings{answer: answer, catalog: c}
	if err := json.Unmarshal([]byte(answer), settings); err != nil {
		return err
	}
	settings.Key = sha256.Sum256(fmt.Appendf(nil, "%q %q %s", settings.Database, settings.Path, settings.Results))
	s.settings = settings
	s.implicit = settings.Implicit.isSet()

	switch initial := s.pool.initial.Load(); {
	case s.pool.Hooks:
	case s.isPristine():
		s.pool.initial.Store(settings)
	case initial != nil && settings.answer == initial.answer && len(s.temporary) == 0:
		if s.standing.CompareAndSwap(changed, pristine) {
			s.pool.changed.Add(-1)
		}
	}
	return nil
}

// askInTransaction is ask for a query that may run in a clean transaction, which its failure would abort.
func (s *Session) askInTransaction(ctx context.Context, query string) (string, error) {
	answer, err := s.ask(ctx, query)
	if err != nil && s.tx != nil {
		s.tx.clean = false
	}
	return answer, err
}

// Has reports whether the connection is known to have the same settings as other.
func (s *Session) Has(other *Settings) bool { return s.settings != nil && s.settings.Key == other.Key }

// changeSettings notes that a statement may have changed the settings, and has made the given temporary tables.
func (s *Session) changeSettings(temporary []string) {
	s.settings = nil
	s.hasState = true
	if s.standing.CompareAndSwap(pristine, changed) {
		s.pool.changed.Add(1)
	}
	if s.pool.syntax != sqltext.MySQL { // the others list their temporary tables
		return
	}
	for _, name := range temporary {
		if !slices.Contains(s.temporary, name) {
			s.temporary = append(s.temporary, strings.Clone(name))
		}
	}
}

func (s *Session) isPristine() bool { return s.standing.Load() == pristine }
