package sqllog

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/install"
	"github.com/gencache/gencache/internal/sql/journal"
	"github.com/gencache/gencache/internal/sql/logparts"
	"github.com/gencache/gencache/internal/sql/mysql"
	"github.com/gencache/gencache/internal/sql/postgres"
	"github.com/gencache/gencache/internal/sql/sqlite"
	"github.com/gencache/gencache/internal/sql/track"
)

// A Dialect is a kind of database.
type Dialect int

// The dialects.
const (
	Postgres Dialect = iota + 1
	MySQL            // and MariaDB
	SQLite
)

// Options configure a [Log].
type Options struct {
	// Tables are the tables to watch. A value whose query reads any other is not stored.
	Tables []Table

	// Allow names functions, and tables with row policies, that the caller vouches for: the key or the TTL of each
	// value that uses them covers what they depend on. A name may have a schema. Case is ignored.
	Allow []string

	// Poll is how often a process asks the database for changes. The default is 20 ms.
	Poll time.Duration

	// Retain is how many touches the log keeps, at least. A process that starts can use only those values in a
	// remote that were loaded since the oldest of them. Give every process the same number. The default is 250,000.
	Retain int
}

// A Table is a table to watch.
type Table struct {
	// Name is the table's name, such as "entries" or "audit.events". It may be quoted as in SQL. A partitioned table
	// includes its partitions.
	Name string

	// By lists the columns that [Log.Rows] can narrow by. They hold integers, UUIDs or text. A changed row touches one
	// scope for the old value of each, and one for the new.
	By []string

	// Ignore lists housekeeping columns: an update that changes only these touches nothing. Cached values may then
	// hold old values of them, and the results of old filters on them.
	Ignore []string
}

// A Log is a [gencache.Log] that is kept in the database whose changes it reports. It is safe for concurrent use. It
// polls only while a store reads it, so it needs no closing.
type Log struct{ handle }

type handle = logparts.Handle

func (l *Log) parts() *logparts.Parts { return logparts.Of(l) }

var _ gencache.Log = (*Log)(nil)

// New returns a log on db, which must be a pool on the primary. It makes no query: [Log.Install] and [Log.Check] report
// names that the database does not know.
//
// The log's tables are in db's current schema. Give it a pool that the application's queries cannot exhaust. For
// SQLite, use a file in WAL mode, and a busy timeout on every connection.
func New(db *sql.DB, d Dialect, o Options) (*Log, error) {
	if db == nil {
		return nil, errors.New("sqllog: the database is nil")
	}
	if err := o.validate(); err != nil {
		return nil, fmt.Errorf("sqllog: %w", err)
	}
	var dialect install.Dialect
	switch d {
	case Postgres:
		dialect = postgres.Dialect{}
	case MySQL:
		dialect = mysql.Dialect{}
	case SQLite:
		dialect = sqlite.Dialect{}
	default:
		return nil, fmt.Errorf("sqllog: unknown dialect %d; use Postgres, MySQL or SQLite", d)
	}
	catalogs := &catalog.Source{DB: db, Dialect: dialect}
	for _, t := range o.Tables {
		catalogs.Specs = append(catalogs.Specs, catalog.Spec{Name: t.Name, By: slices.Clone(t.By), Ignore: slices.Clone(t.Ignore)})
	}
	j := journal.New(dialect, catalogs, cmp.Or(o.Poll, 20*time.Millisecond), cmp.Or(o.Retain, 250_000))
	return &Log{logparts.NewHandle(&logparts.Parts{
		Catalogs:  catalogs,
		Journal:   j,
		Installer: install.New(dialect, catalogs, j),
		Tracker:   track.New(catalogs, j, o.Allow),
	})}, nil
}

func (o Options) validate() error {
	if o.Poll < 0 {
		return fmt.Errorf("Options.Poll is negative: %v", o.Poll)
	}
	if o.Retain < 0 {
		return fmt.Errorf("Options.Retain is negative: %v", o.Retain)
	}
	for _, t := range o.Tables {
		if t.Name == "" {
			return errors.New("a table in Options.Tables has no name")
		}
		for _, name := range t.By {
			if slices.Contains(t.Ignore, name) {
				return fmt.Errorf("column %q of table %q is in both By and Ignore", name, t.Name)
			}
		}
	}
	return nil
}
