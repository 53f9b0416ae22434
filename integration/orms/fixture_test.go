package orms_test

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/integration/orms"
	"github.com/gencache/gencache/internal/sql/logparts"
	"github.com/gencache/gencache/sqllog"
)

//go:embed schema.sql
var schema string

// A fixture is a database with two authors, and a process that caches their profiles.
type fixture struct {
	*databases.Database
	orms.Profiles
	store *gencache.Store
	app   *sql.DB
}

func newFixture(t *testing.T, db *databases.Database) *fixture {
	t.Helper()
	db.Exec(t, strings.Split(strings.TrimSuffix(schema, ";\n"), ";")...)
	db.Exec(t, "INSERT INTO authors VALUES (1, 'first'), (2, 'second')",
		"INSERT INTO posts (id, author_id, title) VALUES (1, 1, 'a'), (2, 2, 'b')")
	log, err := sqllog.New(db.Open(t), db.Dialect(), sqllog.Options{Tables: orms.Tables})
	require.NoError(t, err)
	require.NoError(t, log.Install(t.Context()))
	f := &fixture{Database: db, Profiles: orms.Profiles{Log: log}}
	f.app, err = log.Open(db.Driver(), db.DSN)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, f.app.Close()) })
	f.store, err = gencache.NewStore(gencache.Config{Log: log, MaxLag: time.Minute, RemoteTimeout: time.Minute,
		Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, f.store.Close()) })
	f.Cache, err = gencache.New(f.store, "profiles", gencache.Options[orms.Profile]{NotFoundTTL: time.Hour})
	require.NoError(t, err)
	f.sync(t)
	return f
}

func (f *fixture) sync(t *testing.T) {
	t.Helper()
	require.NoError(t, f.store.Sync(t.Context()))
	logparts.Of(f.Log).Catalogs.Prefetch(t.Context()) // on a busy machine a query would give up waiting for it
}

// write changes the database from a plain connection, and syncs.
func (f *fixture) write(t *testing.T, statement string) {
	t.Helper()
	f.Exec(t, statement)
	f.sync(t)
}

// get returns a profile as one line, followed by "(loaded)" or "(hit)".
func (f *fixture) get(t *testing.T, id int64) string {
	t.Helper()
	loads := func() uint64 { return f.store.Stats().Caches["profiles"].Loads }
	before := loads()
	p, err := f.Get(t.Context(), id)
	if errors.Is(err, gencache.ErrNotFound) {
		p.Name, err = "nobody", nil
	}
	require.NoError(t, err)
	how := "(hit)"
	if loads() > before {
		how = "(loaded)"
	}
	return strings.Join(append(append([]string{p.Name}, p.Titles...), how), " ")
}

func (f *fixture) pool(t *testing.T, dsn string, adjust ...func(*pgxpool.Config)) *pgxpool.Pool {
	t.Helper()
	config, err := pgxpool.ParseConfig(dsn)
	require.NoError(t, err)
	for _, change := range adjust {
		change(config)
	}
	pool, err := orms.OpenPgx(t.Context(), f.Log, config)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	return pool
}

// requireTracking requires that a profile is kept until one of its own rows changes, and no longer.
func (f *fixture) requireTracking(t *testing.T) {
	t.Helper()
	require.Equal(t, "first a (loaded)", f.get(t, 1))
	require.Equal(t, "second b (loaded)", f.get(t, 2))
	require.Equal(t, "nobody (loaded)", f.get(t, 3))
	require.Equal(t, "first a (hit)", f.get(t, 1))

	f.write(t, "UPDATE authors SET name = 'renamed' WHERE id = 1")
	require.Equal(t, "renamed a (loaded)", f.get(t, 1))
	f.write(t, "INSERT INTO posts (id, author_id, title) VALUES (3, 1, 'c')")
	require.Equal(t, "renamed a c (loaded)", f.get(t, 1))
	require.Equal(t, "second b (hit)", f.get(t, 2))
	require.Equal(t, "nobody (hit)", f.get(t, 3))

	f.write(t, "INSERT INTO authors VALUES (3, 'third')")
	require.Equal(t, "third (loaded)", f.get(t, 3))

	// Rows makes a value depend on its rows even if no query is tracked, so the rest does without it.
	key := gencache.NewKey("not narrowed")
	for _, change := range []string{"UPDATE authors SET name = 'other' WHERE id = 2", "DELETE FROM posts WHERE id = 2"} {
		_, err := f.Cache.Fetch(t.Context(), key, func(ctx context.Context) (orms.Profile, error) { return f.Read(ctx, 2) })
		require.NoError(t, err)
		_, stored := f.Cache.Get(t.Context(), key)
		require.True(t, stored)
		f.write(t, change)
		_, stored = f.Cache.Get(t.Context(), key)
		require.False(t, stored, "after %s", change)
	}
}

// requireNotStored requires that a profile is loaded every time.
func (f *fixture) requireNotStored(t *testing.T, want string) {
	t.Helper()
	for range 2 {
		require.Equal(t, want+" (loaded)", f.get(t, 1))
	}
}
