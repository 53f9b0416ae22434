package pgxcache

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/multitracer"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/sql/front"
	"github.com/gencache/gencache/sqlcache"
	"github.com/gencache/gencache/sqllog"
)

// A Pool is a pgx pool whose queries are cached. Whatever is done through its field Pool is not, but its writes are seen
// at once all the same.
type Pool struct {
	*pgxpool.Pool

	front  *front.Front[column]
	tracer *tracer
	// ownTypes says that a hook may have registered types, so that only a connection can scan a result.
	ownTypes bool
}

// New is [pgxpool.New] for a pool whose queries are cached. Nothing is cached until [Pool.Install] has run once on the
// database, in this process or another. The log takes up to six connections of its own.
func New(ctx context.Context, connString string, o sqlcache.Options) (*Pool, error) {
	config, err := pgxpool.ParseConfig(connString)
	if err != nil {
		return nil, err
	}
	return NewWithConfig(ctx, config, o)
}

// NewWithConfig is [pgxpool.NewWithConfig] for a pool whose queries are cached, as by [New]. The log's connections run
// the hooks BeforeConnect and AfterConnect too. A tracer in config sees the queries that reach the database.
//
// A pool with hooks takes a connection for a hit too, to learn its settings and its types. If a hook runs at each reuse,
// the settings are read each time, unless [sqlcache.Options.NoHooks] says that no hook changes them.
func NewWithConfig(ctx context.Context, config *pgxpool.Config, o sqlcache.Options) (*Pool, error) {
	options := front.Options(o)
	if err := options.Check(); err != nil {
		return nil, fmt.Errorf("pgxcache: %w", err)
	}
	if o.Dialect != 0 && o.Dialect != sqllog.Postgres {
		return nil, fmt.Errorf("pgxcache: Options.Dialect is %d, and pgx speaks only to PostgreSQL", o.Dialect)
	}
	options.Dialect = sqllog.Postgres
	options.NoHooks = o.NoHooks || config.BeforeConnect == nil && config.AfterConnect == nil && !hasReuseHooks(config)
	config = config.Copy()

	logConfig := config.ConnConfig.Copy()
	logConfig.Tracer = nil
	var hooks []stdlib.OptionOpenDB
	if config.BeforeConnect != nil {
		hooks = append(hooks, stdlib.OptionBeforeConnect(config.BeforeConnect))
	}
	if config.AfterConnect != nil {
		hooks = append(hooks, stdlib.OptionAfterConnect(config.AfterConnect))
	}
	version := fmt.Sprint("pgx ", config.ConnConfig.DefaultQueryExecMode) // the mode decides between text and binary
	f, err := front.Open[column](stdlib.OpenDB(*logConfig, hooks...), options, version)
	if err != nil {
		return nil, err
	}

	p := &Pool{front: f, tracer: &tracer{sessions: f.Pool, noHooks: o.NoHooks}, ownTypes: config.AfterConnect != nil}
	if other := config.ConnConfig.Tracer; other != nil {
		config.ConnConfig.Tracer = multitracer.New(other, p.tracer)
	} else {
		config.ConnConfig.Tracer = p.tracer
	}
	if p.Pool, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		_ = f.Close() // the first error is the one to report
		return nil, err
	}
	return p, nil
}

// Install is [sqlcache.DB.Install].
func (p *Pool) Install(ctx context.Context) error { return p.front.Install(ctx) }

// Store is [sqlcache.DB.Store].
func (p *Pool) Store() *gencache.Store { return p.front.Store }

// Log returns the database's log.
func (p *Pool) Log() *sqllog.Log { return p.front.Log }

// Close closes the pool, the store and the log's connections.
func (p *Pool) Close() {
	p.Pool.Close()
	_ = p.front.Close() // pgx's Close has no error to give, and the store's logger has been told of an outage
}

// Query is [pgxpool.Pool.Query], through the cache. The method Conn of the rows may return nil.
func (p *Pool) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	q := &query{pool: p, text: sql, args: args}
	if p.ownTypes || p.front.Pool.Uniform() == nil {
		if err := q.acquire(ctx); err != nil {
			return failedRows(err), err
		}
	}
	return q.run(ctx)
}

// QueryRow is [pgxpool.Pool.QueryRow], through the cache.
func (p *Pool) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	rows, _ := p.Query(ctx, sql, args...) // the rows have the error too
	return row{rows}
}

// Begin is [pgxpool.Pool.Begin]. At READ COMMITTED, the transaction's queries are cached until its first write, lock or
// error.
func (p *Pool) Begin(ctx context.Context) (pgx.Tx, error) { return p.BeginTx(ctx, pgx.TxOptions{}) }

// BeginTx is [Pool.Begin] with options.
func (p *Pool) BeginTx(ctx context.Context, options pgx.TxOptions) (pgx.Tx, error) {
	inner, err := p.Pool.BeginTx(ctx, options)
	if err != nil {
		return nil, err
	}
	return &tx{Tx: inner, pool: p}, nil
}

type tx struct {
	pgx.Tx
	pool  *Pool
	outer *tx // if it is a savepoint
	ended bool
}

func (t *tx) Begin(ctx context.Context) (pgx.Tx, error) {
	inner, err := t.Tx.Begin(ctx)
	if err != nil {
		return nil, err
	}
	return &tx{Tx: inner, pool: t.pool, outer: t}, nil
}

func (t *tx) Commit(ctx context.Context) error {
	t.ended = true
	return t.Tx.Commit(ctx)
}

func (t *tx) Rollback(ctx context.Context) error {
	t.ended = true
	return t.Tx.Rollback(ctx)
}

func (t *tx) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	for level := t; level != nil; level = level.outer {
		if level.ended { // the connection may be somebody else's by now
			return t.Tx.Query(ctx, sql, args...)
		}
	}
	q := &query{pool: t.pool, text: sql, args: args, conn: t.Conn()}
	return q.run(ctx)
}

func (t *tx) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	rows, _ := t.Query(ctx, sql, args...) // the rows have the error too
	return row{rows}
}
