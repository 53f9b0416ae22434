package sqllog_test

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/sqllog"
)

func quoted(d *databases.Database, name string) string {
	mark := forEngine(d, `"`, "`", `"`)
	return mark + strings.ReplaceAll(name, mark, mark+mark) + mark
}

func TestNamesThatNeedQuotesWork(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		names := []string{"order", "User", "line items", "v1.2-données", "注文", "it's \"a\" `b` \\ $$ {table} %s ?; --", strings.Repeat("n", 63)}
		var tables []sqllog.Table
		for _, name := range names {
			// Each table has a column of its own name, and one to ignore.
			q := quoted(d, name)
			d.Exec(t, `CREATE TABLE `+q+` (`+q+` varchar(9) PRIMARY KEY, `+quoted(d, "Last "+name[:3])+` integer)`)
			tables = append(tables, sqllog.Table{Name: name, By: []string{name}, Ignore: []string{"Last " + name[:3]}})
		}
		tables[0].Name, tables[0].By = quoted(d, "order"), []string{quoted(d, "order")}
		p := start(t, d, watch(tables...))
		before := installed(t, d)
		p.settle()
		require.Equal(t, before, installed(t, d))

		var reads []*read
		for _, name := range names {
			q := quoted(d, name)
			mine := p.query(`SELECT count(*) FROM ` + q + ` WHERE ` + q + ` = 'mine'`).is("0")
			p.write(`INSERT INTO ` + q + ` VALUES ('other', 0)`)
			mine.hits()
			p.write(`INSERT INTO ` + q + ` VALUES ('mine', 0)`)
			mine.is("1")
			p.write(`UPDATE ` + q + ` SET ` + quoted(d, "Last "+name[:3]) + ` = 1`)
			mine.hits()
			reads = append(reads, mine)
		}
		for _, name := range names {
			d.Exec(t, forEngine(d, `TRUNCATE `, `TRUNCATE `, `DELETE FROM `)+quoted(d, name))
		}
		for _, r := range reads {
			r.becomes("0")
		}
		require.NoError(t, p.log.Uninstall(t.Context()))
		require.Empty(t, installed(t, d))
	})
}

func TestTablesInAnotherSchemaWork(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		name := "Audit " + d.Name
		schema := quoted(d, name)
		if d.IsMySQL() {
			admin := d.Admin(t)
			for _, statement := range []string{`CREATE DATABASE ` + schema, `GRANT ALL ON ` + schema + `.* TO ` + d.Name} {
				_, err := admin.Exec(statement)
				require.NoError(t, err)
			}
			t.Cleanup(func() { _, _ = admin.Exec(`DROP DATABASE ` + schema) })
		} else {
			d.Exec(t, `CREATE SCHEMA `+schema)
		}
		audit := schema + ".users"
		d.Exec(t, `CREATE TABLE `+audit+` (id integer PRIMARY KEY)`)
		p := start(t, d, watch(users, sqllog.Table{Name: audit, By: []string{"id"}}))
		own := p.query(`SELECT count(*) FROM users WHERE id = 1`).is("1")
		other := p.query(`SELECT count(*) FROM ` + audit + ` WHERE id = 1`).is("0")
		p.write(`INSERT INTO ` + audit + ` VALUES (2)`)
		other.hits()
		p.write(`INSERT INTO ` + audit + ` VALUES (1)`)
		other.is("1")
		own.hits()
		d.Exec(t, `TRUNCATE `+audit)
		other.becomes("0")

		// A build that does not know of the schema removes its triggers too.
		require.NoError(t, newLog(t, d, watch(users)).Uninstall(t.Context()))
		d.Exec(t, `INSERT INTO `+audit+` VALUES (3)`)
	}, pg, mariaDB, mySQL)
}

func TestEachSchemaCanHaveALogOfItsOwn(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		tenant := func(schema string) (*process, *read) {
			d.Exec(t, `CREATE SCHEMA `+schema)
			own := *d
			own.DSN += "&search_path=" + schema
			own.DB = own.Open(t)
			p := startReader(t, &own)
			return p, p.titlesOf(1)
		}
		one, first := tenant("one")
		two, second := tenant("two")
		one.settle()
		first.is("a b")
		second.is("a b")
		two.write(`DELETE FROM entries`)
		second.is("")
		require.NoError(t, two.store.Close())
		require.NoError(t, two.log.Uninstall(t.Context()))
		one.settle()
		first.hits()
	}, pg)
}

func TestEachColumnOfACompositeKeyNarrows(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		d.Exec(t, `CREATE TABLE members (team smallint, person bigint, PRIMARY KEY (team, person))`, `INSERT INTO members VALUES (1, 1)`)
		p := start(t, d, watch(sqllog.Table{Name: "members", By: []string{"team", "person"}}))
		team := p.query(`SELECT person FROM members WHERE team = 1 ORDER BY 1`).is("1")
		person := p.query(`SELECT team FROM members WHERE person = ?`, int64(math.MinInt64)).is("")
		p.write(`INSERT INTO members VALUES (2, -9223372036854775808)`)
		team.hits()
		person.is("2")
		p.write(`UPDATE members SET team = 1`)
		team.is("-9223372036854775808 1")
		person.is("1")
	})
}
