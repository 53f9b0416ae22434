package sqllog_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/sqllog"
)

func (f *sqliteFile) golden(name string) string {
	text, err := os.ReadFile("testdata/" + name)
	require.NoError(f.t, err)
	return string(text)
}

func TestSQLiteFormatOfTablesAndTriggers(t *testing.T) {
	eachSQLiteDriver(t, func(t *testing.T, f *sqliteFile) {
		createPinnedTables(t, f.Database)
		script, err := f.newLog(pinnedTables).Script(t.Context())
		require.NoError(t, err)
		require.Equal(t, f.golden("sqlite-v2.sql"), script)
	})
}

func TestSQLiteFormatOfRecordsInAVersion2Database(t *testing.T) {
	eachSQLiteDriver(t, func(t *testing.T, f *sqliteFile) {
		createPinnedTables(t, f.Database)
		f.Exec(t, f.golden("sqlite-v2.sql"))
		require.NoError(t, f.newLog(pinnedTables).Check(t.Context()))
		var report strings.Builder
		for _, statement := range []string{
			`INSERT INTO teams VALUES (1)`,
			`INSERT INTO people VALUES (-7, 1, 'Ann Lee ', 'AB000000-0000-0000-0000-000000000001', 0)`,
			`UPDATE people SET seen = 1`,
			`UPDATE people SET seen = 1`,
			`UPDATE people SET name = 'Zoë', token = NULL`,
			`REPLACE INTO people VALUES (-7, 1, NULL, x'AB000000000000000000000000000002', 0)`,
			`DELETE FROM teams`,
		} {
			fmt.Fprintln(&report, statement)
			for record := range strings.Lines(f.recordsOf(statement)) {
				report.WriteString("\t" + record)
			}
		}
		require.Equal(t, f.golden("sqlite-records-v2.txt"), report.String())
	})
}

// These are statements of version 1's processes.
const (
	sqliteV1Poll = `SELECT coalesce((SELECT max(seq) FROM gencache_log), 0),
		(SELECT schema_version FROM gencache_state) IS NOT (SELECT schema_version FROM pragma_schema_version)`
	sqliteV1Version = `SELECT coalesce(max(version), 0) FROM gencache_version`
	sqliteV1TouchTx = `INSERT INTO gencache_log (scope) VALUES (coalesce(?, x''))`
)

func TestSQLiteMigratesVersion1InPlace(t *testing.T) {
	ways := map[string]func(*sqliteFile, *sqllog.Log){
		"by Install": func(f *sqliteFile, log *sqllog.Log) { require.NoError(f.t, log.Install(f.t.Context())) },
		"by the script of a database that never had it": func(f *sqliteFile, _ *sqllog.Log) { f.Exec(f.t, f.golden("sqlite-v2.sql")) },
	}
	for name, migrate := range ways {
		t.Run(name, func(t *testing.T) {
			eachSQLiteDriver(t, func(t *testing.T, f *sqliteFile) {
				createPinnedTables(t, f.Database)
				f.Exec(t, f.golden("sqlite-v1.sql"),
					`INSERT INTO gencache_log VALUES (0, 42, x'')`,
					`INSERT INTO gencache_state SELECT 1, schema_version, 250000 FROM pragma_schema_version`,
					`INSERT INTO teams VALUES (1)`,
					`INSERT INTO people VALUES (1, 1, 'ann', NULL, 0), (2, 1, 'bob', NULL, 0)`)
				log := f.newLog(pinnedTables)
				require.Error(t, log.Check(t.Context()))
				migrate(f, log)
				require.NoError(t, log.Check(t.Context()))
				require.NotEqualValues(t, 42, headOf(t, log).Epoch)

				// An old process can no longer read the log, and refuses to install over a later version.
				_, err := f.DB.Exec(sqliteV1Poll)
				require.ErrorContains(t, err, "gencache_state")
				require.Equal(t, "2", f.answer(sqliteV1Version))

				p := f.follow(log, gencache.Config{})
				ann := p.query(`SELECT name FROM people WHERE id = 1`).is("ann")
				tagged := p.loader("tagged", func(ctx context.Context) (string, error) {
					gencache.DependOn(ctx, "tag")
					return "value", nil
				}).is("value")
				f.Exec(t, `UPDATE people SET name = 'amy' WHERE id = 1`)
				_, err = f.DB.Exec(sqliteV1TouchTx, []byte("tag"))
				require.NoError(t, err)
				p.sync()
				ann.is("amy")
				require.True(t, tagged.fetch().loaded)

				// Such a script leaves the old triggers, whose rows outdate everything, for Install to drop.
				p.settle()
				bob := p.query(`SELECT name FROM people WHERE id = 2`).is("bob")
				f.Exec(t, `UPDATE people SET name = 'ada' WHERE id = 1`)
				bob.hits()
				require.Empty(t, f.answer(`SELECT name FROM sqlite_schema WHERE type = 'trigger' AND name GLOB 'gencache_[0-9a-f]*'`))

				// This is the way back.
				require.NoError(t, log.Uninstall(t.Context()))
				f.Exec(t, f.golden("sqlite-v1.sql"), `DELETE FROM teams`)
				require.Equal(t, "1", f.answer(sqliteV1Version))
			})
		})
	}
}
