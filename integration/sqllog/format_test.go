package sqllog_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/sqllog"
)

// The files in testdata pin each version of what the log keeps in a database. They never change: a new format takes a
// new version and new files, and each database's tests go on reading the old ones.

var pinnedTables = watch(
	sqllog.Table{Name: "teams"},
	sqllog.Table{Name: "people", By: []string{"id", "team", "name", "token"}, Ignore: []string{"seen"}},
)

func createPinnedTables(t *testing.T, d *databases.Database) {
	d.Exec(t, `CREATE TABLE teams (id integer PRIMARY KEY)`,
		`CREATE TABLE people (id bigint PRIMARY KEY, team integer, name varchar(50), token `+forEngine(d, "uuid", "binary(16)", "uuid")+`,
			seen integer, FOREIGN KEY (team) REFERENCES teams (id) ON DELETE CASCADE)`)
}

func pinned(t *testing.T, d *databases.Database, suffix string) string {
	text, err := os.ReadFile("testdata/" + forEngine(d, "postgres", "mysql", "sqlite") + suffix)
	require.NoError(t, err)
	return string(text)
}

func TestFormatOfABatch(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		log := newLog(t, d, sqllog.Options{})
		require.NoError(t, log.Install(t.Context()))
		_, err := log.Append(t.Context(), []gencache.Scope{"ab", "", "\xff"})
		require.NoError(t, err)
		batch, err := scanAll(d.DB.Query(`SELECT ` + forEngine(d, "records", "changes", "") + ` FROM ` + own(d, "gencache_log") + ` WHERE seq = 3`))
		require.NoError(t, err)
		require.Equal(t, "- x6162\n- x\n- xff\n", batch)
	}, pg, mariaDB, mySQL)
}

func TestALaterFormatIsRefusedAndLeftAlone(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		require.NoError(t, newLog(t, d, watch(users)).Install(t.Context()))
		d.Exec(t, `UPDATE `+own(d, "gencache_version")+` SET version = 3`)
		before := installed(t, d)
		log := newLog(t, d, watch(users, entries))
		_, err := log.Read(t.Context(), gencache.Position{}, 0)
		for _, err := range []error{err, log.Install(t.Context()), log.Check(t.Context()), log.Uninstall(t.Context())} {
			require.ErrorContains(t, err, "format version 3")
		}
		require.Equal(t, before, installed(t, d))
	})
}
