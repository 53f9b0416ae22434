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
	"github.com/gencache/gencache/internal/validity/feed"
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

	// Allow names functions, and tables with row policies, that the caller vouches for: in a loader, the key or the TTL
	// of each value that uses them covers what they take from the clock and the session. The tables that their text
	// shows are followed. A name may have a schema. Case is ignored.
	Allow []string

	// Poll is how old a cached value may be. With the default of 0 none is ever old: each read first makes a check,
	// which is one light statement that concurrent reads share.
	//
	// Above 0, a read needs only a check that began at most Poll ago, so most hits make no statement. Another process's
	// commit may then go unseen for that long. This process's own writes through [Log.Open] still hold at once.
	Poll time.Duration

	// Retain is how many changes the log keeps, at least. A process that starts can use only those values in a
	// remote that were loaded since the oldest of them. Give every process the same number. The default is 250,000.
	Retain int
}

// A Table is a table to watch.
type Table struct {
	// Name is the table's name, such as "entries" or "audit.events". It may be quoted as in SQL. A partitioned table
	// includes its partitions.
	Name string

	// By lists the columns by which a query can depend on some rows alone. They hold integers, UUIDs or text. A changed
	// row touches one scope for the old value of each, and one for the new.
	//
	// The default is the primary key, the foreign keys and the leading column of each index. By replaces that list.
	By []string

	// Ignore lists columns of which old values will do: an update that changes only these outdates nothing. Cached
	// values may then hold old values of them, and the results of old filters on them. A query that does not read a
	// column needs no Ignore.
	Ignore []string
}

// A Log is a [gencache.Log] that is kept in the database whose changes it reports. It is safe for concurrent use. It
// does nothing unless a store asks, so it needs no closing.
type Log struct {
	handle
	checked
}

// These let the module's other packages reach a Log's parts, and add nothing to its API.
type (
	handle  = logparts.Handle
	checked = feed.Checked
)

func (l *Log) parts() *logparts.Parts { return logparts.Of(l) }

var _ gencache.Log = (*Log)(nil)

// New returns a log on db, which must be a pool on the primary. It makes no query: [Log.Install] and [Log.Check] report
// names that the database does not know.
//
// The log's tables are in db's current schema. On PostgreSQL they are in one of their own, such as gencache_public,
// if the role may create it. Give the log a pool that the application's queries cannot exhaust. For SQLite, use a file
// in WAL mode, and a busy timeout on every connection.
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
		spec := catalog.Spec{Name: t.Name, By: slices.Clone(t.By), Ignore: slices.Clone(t.Ignore)}
		catalogs.Options.Tables = append(catalogs.Options.Tables, spec)
	}
	j := journal.New(dialect, catalogs, o.Poll, cmp.Or(o.Retain, 250_000))
	parts := &logparts.Parts{
		Catalogs:  catalogs,
		Journal:   j,
		Installer: install.New(dialect, catalogs, j),
		Tracker:   track.New(catalogs, j, o.Allow),
	}
	return &Log{logparts.NewHandle(parts), feed.NewChecked(j)}, nil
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
