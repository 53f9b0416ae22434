package sqllog_test

import (
	"database/sql"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/internal/sql/logparts"
	"github.com/gencache/gencache/sqllog"
)

// watchingAll returns a log that watches every table, as sqlcache makes it.
func watchingAll(t *testing.T, d *databases.Database, db *sql.DB, except ...string) *sqllog.Log {
	log, err := sqllog.New(db, dialectOf(d), sqllog.Options{})
	require.NoError(t, err)
	logparts.Of(log).WatchAll(except)
	return log
}

func TestWatchingEveryTableSkipsWhatCannotBeWatched(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		d.Exec(t, `CREATE VIEW names AS SELECT name FROM users`, forEngine(d,
			`CREATE MATERIALIZED VIEW odd AS SELECT 1 AS n`,
			`CREATE TABLE odd (n integer) ENGINE = MyISAM`,
			`CREATE VIRTUAL TABLE odd USING fts5(n)`))
		p := follow(t, d, watchingAll(t, d, d.Open(t), "notes"))
		p.settle()
		require.NoError(t, p.log.Check(t.Context()))
		names := p.query(`SELECT name FROM names ORDER BY name`).is("ann bob")
		p.query(`SELECT n FROM odd`).isUntracked("odd")
		p.query(`SELECT id FROM notes`).isUntracked("notes")
		p.write(`DELETE FROM users WHERE id = 1`)
		names.is("bob")

		require.ErrorContains(t, watchingAll(t, d, d.DB, "nots").Install(t.Context()), `table "nots" does not exist`)
	})
}

func TestAProcessUsesTheTriggersThatAnotherInstalls(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		p := follow(t, d, watchingAll(t, d, d.Open(t)))
		for _, table := range []string{"first", "second"} {
			d.Exec(t, `CREATE TABLE `+table+` (id integer PRIMARY KEY)`)
			count := p.query(`SELECT count(*) FROM ` + table)
			count.isUntracked("")
			require.NoError(t, watchingAll(t, d, d.DB).Install(t.Context()))
			p.sync()
			count.is("0")
			d.Exec(t, `INSERT INTO `+table+` VALUES (1)`)
			count.is("1")
		}
	})
}

func TestWatchingEveryTableSkipsThoseOfOtherRolesButNotAll(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		for _, statement := range []string{`CREATE TABLE theirs (id integer)`, `GRANT SELECT ON theirs TO PUBLIC`} {
			_, err := d.Admin(t).Exec(statement)
			require.NoError(t, err)
		}
		p := follow(t, d, watchingAll(t, d, d.Open(t)))
		require.ErrorContains(t, p.log.Install(t.Context()), `table "theirs": the role needs`)

		createReader(t, d)
		p.settle()
		p.query(`SELECT count(*) FROM users`).is("2")
		p.query(`SELECT count(*) FROM theirs`).isUntracked("theirs")
	}, pg)
}
