// Package front puts together what sqlcache and pgxcache are fronts of: a log, a store that follows it, and a cache of
// query results in that store.
package front

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"log/slog"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/sql/logparts"
	"github.com/gencache/gencache/internal/sql/querycache"
	"github.com/gencache/gencache/internal/sql/session"
	"github.com/gencache/gencache/sqllog"
)

// Options are those of package sqlcache.
type Options struct {
	Store   gencache.Config
	Log     sqllog.Options
	Except  []string
	Remote  gencache.Remote
	Dialect sqllog.Dialect
	NoHooks bool
}

// Check reports options that contradict the rest.
func (o *Options) Check() error {
	if o.Store.Log != nil {
		return errors.New("Options.Store.Log must be nil, because the store follows the database's own log")
	}
	return nil
}

// A Front is the parts behind one pool.
type Front[C querycache.Column] struct {
	Store *gencache.Store
	Log   *sqllog.Log
	Pool  *session.Pool
	Cache *querycache.Cache[C]

	logDB *sql.DB
}

const (
	// maxChecks is how many checks of a distant server may overlap.
	maxChecks = 4
	// logConnections leaves room for the numbering and a read of the catalog beside them.
	logConnections = maxChecks + 2
)

// Open returns a front whose log uses logDB. It owns that pool from then on, even if it fails. version names the
// driver, and those of its settings that change the values that it gives.
func Open[C querycache.Column](logDB *sql.DB, o Options, version string) (_ *Front[C], err error) {
	f := &Front[C]{logDB: logDB}
	defer func() {
		if err != nil {
			_ = f.Close() // nothing has been written yet
		}
	}()
	logDB.SetMaxOpenConns(logConnections)
	logDB.SetMaxIdleConns(logConnections)

	if f.Log, err = sqllog.New(logDB, o.Dialect, o.Log); err != nil {
		return nil, err
	}
	parts := logparts.Of(f.Log)
	parts.WatchAll(o.Except)
	if o.Dialect != sqllog.SQLite {
		parts.Journal.SetMaxChecks(maxChecks)
	}
	o.Store.Log = f.Log
	if f.Store, err = gencache.NewStore(o.Store); err != nil {
		return nil, err
	}
	f.Pool = session.NewPool(parts.Tracker, session.Options{Hooks: !o.NoHooks, CleanTransactions: true})
	f.Cache, err = querycache.New[C](querycache.Options{
		Store:    f.Store,
		Pool:     f.Pool,
		Shapes:   &parts.Shapes,
		Logger:   cmp.Or(o.Store.Logger, slog.Default()),
		MaxBytes: f.Store.Stats().MaxBytes,
		Remote:   o.Remote,
		Version:  version,
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Install watches every table that it may, and returns when their queries can be cached.
func (f *Front[C]) Install(ctx context.Context) error {
	if err := f.Log.Install(ctx); err != nil {
		return err
	}
	f.Cache.Installed()
	// All is installed, so a slow check is no reason to fail. Queries go to the database until one succeeds.
	if f.Store.Sync(ctx) == nil {
		f.Pool.Tracker.Catalogs.Prefetch(ctx)
	}
	return nil
}

// Close stops the store, and closes the log's pool.
func (f *Front[C]) Close() (err error) {
	if f.Store != nil {
		err = f.Store.Close()
	}
	return errors.Join(err, f.logDB.Close())
}
