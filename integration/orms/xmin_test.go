package orms_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/integration/databases"
)

// This test holds code of docs/keys.md.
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
