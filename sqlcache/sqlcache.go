package sqlcache

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/sql/front"
	"github.com/gencache/gencache/internal/sql/wrap"
	"github.com/gencache/gencache/sqllog"
)

// Options configure a [DB]. The zero value works.
type Options struct {
	// Store configures the store that holds the results: its memory, its logger and its verification. Leave its Log nil.
	Store gencache.Config

	// Log configures the database's log. Every table is watched, so Log.Tables is needed only for a table's By or
	// Ignore, or for a table outside the search path. Log.Poll lets a hit be that old, and spares it the check.
	Log sqllog.Options

	// Except names tables that are not watched. They get no triggers, and their queries go to the database. Name those
	// that are written much and read little, such as a queue.
	Except []string

	// Remote shares results with other processes. Only a result that took longer to load than a round trip goes there.
	Remote gencache.Remote

	// Dialect is the kind of database. By default the driver's type shows it, or else the server is asked.
	Dialect sqllog.Dialect

	// NoHooks tells [OpenDB] that the connector gives every connection the same role, search path and settings, and
	// does not change them when a connection is reused. Without it they are read each time that a connection is taken
	// from the pool, which costs a statement. [Open] needs no telling.
	NoHooks bool
}

// A DB is a pool whose queries are cached. Give its field DB to whatever takes a *sql.DB. Closing either one closes
// the store and the log's connections too.
type DB struct {
	*sql.DB

	front *front.Front[wrap.Column] // nil if this database cannot be cached

	// These are set if front is nil.
	store    *gencache.Store
	uncached error
}

// Open is [sql.Open] for a pool whose queries are cached. Nothing is cached until [DB.Install] has run once on the
// database, in this process or another. A database that cannot be reached is no error here.
//
// The log takes up to six connections of its own, besides those that [sql.DB.SetMaxOpenConns] limits.
func Open(driverName, dataSourceName string, o Options) (*DB, error) {
	c, err := wrap.NamedConnector(driverName, dataSourceName)
	if err != nil {
		return nil, err
	}
	o.NoHooks = true
	// Parameters such as parseTime change the values that a driver gives. One of them may be a password.
	_, parameters, _ := strings.Cut(dataSourceName, "?")
	db, err := open(c, o, fmt.Sprintf("%T %x", c.Driver(), xxhash.Sum64String(parameters)))
	if err != nil {
		_ = wrap.Close(c) // the first error is the one to report
	}
	return db, err
}

// OpenDB is [sql.OpenDB] for a pool whose queries are cached, as by [Open]. The log's connections come from c too, with
// a context that has none of a request's values. See [Options.NoHooks].
func OpenDB(c driver.Connector, o Options) (*DB, error) {
	return open(c, o, fmt.Sprintf("%T", c.Driver()))
}

func open(c driver.Connector, o Options, version string) (*DB, error) {
	options := front.Options(o)
	if err := options.Check(); err != nil {
		return nil, fmt.Errorf("sqlcache: %w", err)
	}
	var err error
	if options.Dialect, err = examine(c, o.Dialect); err != nil {
		return openUncached(c, o, err)
	}
	if options.Dialect == sqllog.SQLite {
		c = wrap.WithBusyTimeout(c)
	}
	f, err := front.Open[wrap.Column](borrow(c), options, version)
	if err != nil {
		return nil, err
	}
	pool := sql.OpenDB(&wrap.Connector{Connector: c, Pool: f.Pool, Cache: f.Cache, OnClose: f.Close})
	return &DB{DB: pool, front: f}, nil
}

// openUncached returns a plain pool, whose Install reports the cause.
func openUncached(c driver.Connector, o Options, cause error) (*DB, error) {
	store, err := gencache.NewStore(o.Store)
	if err != nil {
		return nil, err
	}
	pool := sql.OpenDB(storeConnector{c, store})
	return &DB{DB: pool, store: store, uncached: fmt.Errorf("sqlcache: %w", cause)}, nil
}

// Install watches every table that it may: it creates the log's tables, and triggers on the application's. Call it after
// the migrations, at every start. It changes nothing that is in place already, and many processes may call it at once.
// Queries of a table that is made later go to the database until the next call, and one warning says so.
//
// If it fails, its error says what to do. The pool goes on working, without the cache for the tables that are not
// watched.
func (db *DB) Install(ctx context.Context) error {
	if db.front == nil {
		return db.uncached
	}
	return db.front.Install(ctx)
}

// Store returns the store, for its statistics, its middleware and its debug page, and for caches of your own. The
// results are in its cache "sql". A value whose loader queries this pool depends on what it has read.
func (db *DB) Store() *gencache.Store {
	if db.front == nil {
		return db.store
	}
	return db.front.Store
}

// Log returns the database's log. It is nil if the database cannot have one, for the reason that [DB.Install] gives.
func (db *DB) Log() *sqllog.Log {
	if db.front == nil {
		return nil
	}
	return db.front.Log
}
