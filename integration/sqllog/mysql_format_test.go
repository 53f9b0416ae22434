package sqllog_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/sqllog"
)

// The files in testdata pin what the log keeps in a database. They never change: a new format takes a new version and
// new files, and the tests go on reading the old ones.

var mysqlPinned = []sqllog.Table{
	{Name: "teams"},
	{Name: "people", By: []string{"id", "team", "name", "token"}, Ignore: []string{"seen"}},
}

func createMySQLPinned(t *testing.T, d *databases.Database) {
	d.Exec(t, `CREATE TABLE teams (id integer PRIMARY KEY)`,
		`CREATE TABLE people (id bigint PRIMARY KEY, team integer, name varchar(50), token binary(16), seen integer,
			FOREIGN KEY (team) REFERENCES teams (id) ON DELETE CASCADE)`)
}

func mysqlGolden(t *testing.T, name string) string {
	text, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return string(text)
}

// mysqlScript returns the pinned script of version 2. The two servers have different triggers.
func mysqlScript(t *testing.T, d *databases.Database) string {
	return mysqlGolden(t, strings.ToLower(string(d.Engine))+"-v2.sql")
}

func TestMySQLFormatOfTablesAndTriggers(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		createMySQLPinned(t, d)
		script, err := newLog(t, d, watch(mysqlPinned...)).Script(t.Context())
		require.NoError(t, err)
		require.Equal(t, mysqlScript(t, d), script)
	})
}

func TestMySQLFormatOfRecordsInAVersion2Database(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		createMySQLPinned(t, d)
		runScript(t, d, mysqlScript(t, d))
		log := newLog(t, d, watch(mysqlPinned...))
		require.NoError(t, log.Check(t.Context()))

		id := regexp.MustCompile(`(?m)^(#\d{35}|[-0-9a-f]{36}) `)
		var report strings.Builder
		add := func(title string) {
			_, err := log.Read(t.Context(), gencache.Position{}, 0)
			require.NoError(t, err)
			batch := mysqlValue(t, d.DB, `SELECT changes FROM gencache_log ORDER BY id DESC LIMIT 1`)
			fmt.Fprintf(&report, "%s\n%s\n", title, id.ReplaceAllString(batch, "<id> "))
		}
		for _, statement := range []string{
			`INSERT INTO teams VALUES (1)`,
			`INSERT INTO people VALUES (-7, 1, 'Ann Lee ', x'AB000000000000000000000000000001', 0)`,
			`UPDATE people SET seen = 1`,
			`UPDATE people SET name = 'Zoë', token = NULL`,
			`DELETE FROM teams`,
		} {
			d.Exec(t, statement)
			add(statement)
		}
		tx := begin(t, d.DB)
		require.NoError(t, log.TouchTx(t.Context(), tx, "a b\xff"))
		require.NoError(t, tx.Commit())
		add("TouchTx")
		_, err := log.Append(t.Context(), []gencache.Scope{"ab", ""})
		require.NoError(t, err)
		add("Append")
		require.Equal(t, mysqlGolden(t, "mysql-records-v2.txt"), report.String())
	})
}

// These are statements of a process of version 1.
const (
	mysqlVersion1Poll    = `SELECT id, epoch, seq, nonce, IF(EXISTS (SELECT 1 FROM gencache_outbox), taken, NULL) FROM gencache_log ORDER BY id DESC LIMIT 1`
	mysqlVersion1Version = `SELECT coalesce(max(version), 0) FROM gencache_version`
	mysqlVersion1TouchTx = `INSERT INTO gencache_outbox VALUES (UUID(), FALSE, 'by hand')`
)

// createMySQLVersion1 makes a log of version 1 that is in use.
func createMySQLVersion1(t *testing.T, d *databases.Database) {
	createMySQLPinned(t, d)
	runScript(t, d, mysqlGolden(t, "mysql-v1.sql"))
	d.Exec(t, `INSERT INTO gencache_log VALUES (1, 2, 1, 7, 6, x'000000026162', '[]')`, `INSERT INTO gencache_checks VALUES (1, 9)`,
		`INSERT INTO gencache_state VALUES (1, '{"epoch":2,"server":"0","schemas":{},"tables":{}}')`,
		`INSERT INTO teams VALUES (1)`, `INSERT INTO people VALUES (1, 1, 'ann', NULL, 0)`, mysqlVersion1Poll)
}

func TestMySQLVersion1IsMigratedInPlace(t *testing.T) {
	for name, migrate := range map[string]func(*testing.T, *databases.Database){
		"by Install": func(*testing.T, *databases.Database) {},
		"by a script from another database": func(t *testing.T, d *databases.Database) {
			runScript(t, d, mysqlScript(t, d))
			require.NoError(t, newLog(t, d, watch(mysqlPinned...)).Check(t.Context()))
		},
		"after an attempt that was cut short": func(t *testing.T, d *databases.Database) {
			d.Exec(t, `INSERT INTO gencache_version VALUES (2)`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			onMySQL(t, func(t *testing.T, d *databases.Database) {
				createMySQLVersion1(t, d)
				require.ErrorContains(t, newLog(t, d, watch(mysqlPinned...)).Check(t.Context()), "call Install")
				migrate(t, d)
				r := installAndRead(t, d, mysqlPinned...)

				_, err := d.DB.Exec(mysqlVersion1Poll)
				require.Error(t, err, "an old process can still read the log")
				require.Equal(t, "2", mysqlValue(t, d.DB, mysqlVersion1Version))
				d.Exec(t, mysqlVersion1TouchTx, `UPDATE people SET seen = 1`)
				require.Equal(t, []string{
					"by hand", "sql:people 20", "sql:people/id=1 20", "sql:people/name=49915e0d7d4b402e 20", "sql:people/team=1 20", "sql:people/token=null 20",
				}, r.touched())

				require.NoError(t, r.log.Uninstall(t.Context()))
				require.Empty(t, installed(t, d))
				require.Empty(t, mysqlValue(t, d.DB, `SELECT routine_name FROM information_schema.routines WHERE routine_schema = DATABASE()`))
			})
		})
	}
}

func TestMySQLAMigrationThatLacksAPrivilegeLeavesVersion1Whole(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		createMySQLVersion1(t, d)
		name, dsn := d.NewUser(t)
		mysqlExec(t, d.Admin(t), `GRANT PROCESS ON *.* TO `+name)
		grant(t, d, name, "SELECT, INSERT, UPDATE, DELETE, CREATE, TRIGGER", "*")
		install := func() error {
			log, err := sqllog.New(openPlain(t, d, dsn), sqllog.MySQL, watch(mysqlPinned...))
			require.NoError(t, err)
			return log.Install(t.Context())
		}
		privileges := []string{"DROP"}
		if d.Engine == mariaDB {
			privileges = []string{"CREATE ROUTINE", "DROP"}
		}
		for _, privilege := range privileges {
			require.ErrorContains(t, install(), "also "+privilege)
			d.Exec(t, mysqlVersion1Poll)
			require.Equal(t, "1", mysqlValue(t, d.DB, mysqlVersion1Version))
			grant(t, d, name, privilege, "*")
		}
		require.NoError(t, install())
		d.Exec(t, `DELETE FROM teams`)
	})
}
