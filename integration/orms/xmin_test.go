package orms_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/sqllog"
)

// These tests hold the code of docs/existing-application.md.

func TestTheGuidesCountFollowsItsOwnRowsOnly(t *testing.T) {
	database := databases.New(t, databases.Postgres)
	database.Exec(t, "CREATE TABLE users (id bigint PRIMARY KEY, last_login_at timestamptz)",
		"CREATE TABLE entries (id bigint PRIMARY KEY, user_id bigint, read bool DEFAULT false)",
		"INSERT INTO entries VALUES (1, 7), (2, 8)")
	ctx, db, dsn := t.Context(), database.DB, database.DSN

	log, err := sqllog.New(db, sqllog.Postgres, sqllog.Options{Tables: []sqllog.Table{
		{Name: "entries", By: []string{"user_id"}},
		{Name: "users", By: []string{"id"}, Ignore: []string{"last_login_at"}},
	}})
	require.NoError(t, err)
	require.NoError(t, log.Install(ctx))
	store, err := gencache.NewStore(gencache.Config{Log: log})
	require.NoError(t, err)
	defer store.Close()
	app, err := log.Open("pgx", dsn)
	require.NoError(t, err)
	defer app.Close()
	unread, err := gencache.New(store, "unread", gencache.Options[int]{})
	require.NoError(t, err)

	count := func(userID int64) int {
		require.NoError(t, store.Sync(ctx))
		n, err := unread.Fetch(ctx, gencache.NewKey(userID), func(ctx context.Context) (n int, err error) {
			ctx = log.Rows(ctx, "entries", "user_id", userID) // optional
			err = app.QueryRowContext(ctx, "SELECT count(*) FROM entries WHERE user_id = $1 AND NOT read", userID).Scan(&n)
			return n, err
		})
		require.NoError(t, err)
		return n
	}
	require.Equal(t, []int{1, 1}, []int{count(7), count(8)})
	database.Shell(t, "UPDATE entries SET read = true WHERE id = 1")
	require.Equal(t, []int{0, 1}, []int{count(7), count(8)})
	_, kept := unread.Get(ctx, gencache.NewKey(8))
	require.True(t, kept)
}

func TestXminIsAVersionThatEveryWriterChangesAndVacuumKeeps(t *testing.T) {
	db := databases.New(t, databases.Postgres)
	db.Exec(t, "CREATE TABLE entries (id bigint PRIMARY KEY, title text)", "INSERT INTO entries VALUES (1, 'a'), (2, 'b')")
	key := func(id int64) gencache.Key {
		var xmin int64
		require.NoError(t, db.DB.QueryRow("SELECT xmin::text::bigint FROM entries WHERE id = $1", id).Scan(&xmin))
		return gencache.RecordKey("entry", id).Version(xmin)
	}
	first, second := key(1), key(2)
	db.Exec(t, "UPDATE entries SET title = 'c' WHERE id = 1", "VACUUM FREEZE entries")
	require.NotEqual(t, first, key(1))
	require.Equal(t, second, key(2))
}
