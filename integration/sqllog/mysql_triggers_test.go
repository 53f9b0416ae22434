package sqllog_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/sqllog"
)

func TestMySQLAnUpdateSetsTheBitOfEachColumnWhoseBytesChange(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		// Each pair of values is one that a careless comparison takes for equal.
		columns := []struct{ definition, before, after string }{
			{"bigint unsigned", "18446744073709551615", "18446744073709551614"},
			{"decimal(30, 20)", "1.00000000000000000001", "1.00000000000000000002"},
			{"float", "16777216", "16777218"},
			{"double", "0.1", "0.10000000000000002"},
			{"varchar(9)", "'ann'", "'Ann'"},
			{"varchar(9)", "'ann'", "'ann '"},
			{"varchar(9) CHARACTER SET latin1", "'é'", "'É'"},
			{"varchar(9) CHARACTER SET utf16", "'é'", "'e'"},
			{"char(9)", "'ss'", "'ß'"},
			{"longtext", "'a'", "'A'"},
			{"text", "NULL", "''"},
			{"varbinary(9)", "x'61'", "x'6100'"},
			{"json", `'["a"]'`, `'["A"]'`},
			{"enum('a', 'b')", "'a'", "'b'"},
			{"set('a', 'b')", "'a'", "'a,b'"},
			{"bit(64)", "x'ffffffffffffffff'", "x'fffffffffffffffe'"},
			{"datetime(6)", "'2020-01-01 00:00:00.000001'", "'2020-01-01 00:00:00.000002'"},
			{"timestamp(6) NULL", "'2020-01-01 00:00:00.000001'", "'2020-01-01 00:00:00.000002'"},
			{"time(6)", "'00:00:00.000001'", "'-00:00:00.000001'"},
			{"year", "2000", "0"},
			{"point", "POINT(1, 1)", "POINT(1, 2)"},
		}
		var definitions, values []string
		for i, c := range columns {
			definitions = append(definitions, fmt.Sprint("c", i, " ", c.definition))
			values = append(values, c.before)
		}
		d.Exec(t, `CREATE TABLE things (`+strings.Join(definitions, ", ")+`)`, `INSERT INTO things VALUES (`+strings.Join(values, ", ")+`)`)
		r := installAndRead(t, d, sqllog.Table{Name: "things"})
		for i, c := range columns {
			update := fmt.Sprintf(`UPDATE things SET c%d = %s`, i, c.after)
			d.Exec(t, update)
			assert.Equal(t, []string{fmt.Sprintf("sql:things %x", 2<<i)}, r.touched(), c.definition)
			d.Exec(t, update)
			assert.Empty(t, r.touched(), c.definition)
		}
	})
}

func TestMySQLColumnsThatTheServerSetsHaveBitsToo(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		d.Exec(t, `CREATE TABLE things (id integer PRIMARY KEY, n integer, shown integer AS (n + 1) VIRTUAL, kept integer AS (n + 2) STORED,
			edited timestamp(6) DEFAULT NOW(6) ON UPDATE NOW(6))`, `INSERT INTO things (id, n) VALUES (1, 1)`)
		r := installAndRead(t, d, sqllog.Table{Name: "things"})
		d.Exec(t, `UPDATE things SET n = 1`, `INSERT INTO things (id, n) VALUES (1, 1) ON DUPLICATE KEY UPDATE n = 1`)
		if d.Engine == mariaDB { // it shows a trigger the new time, even if it then leaves the row as it is
			require.Subset(t, []string{"sql:things 10", "sql:things/id=1 10"}, r.touched())
		} else {
			require.Empty(t, r.touched())
		}
		d.Exec(t, `INSERT INTO things (id, n) VALUES (1, 1) ON DUPLICATE KEY UPDATE n = 2`)
		require.Equal(t, []string{"sql:things 1c", "sql:things/id=1 1c"}, r.touched())
	})
}

func TestMySQLColumnsPastTheLastBitShareBits(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		var columns []string
		for i := range 130 {
			columns = append(columns, fmt.Sprint("c", i, " integer DEFAULT 0"))
		}
		d.Exec(t, `CREATE TABLE wide (`+strings.Join(columns, ", ")+`)`, `INSERT INTO wide () VALUES ()`)
		r := installAndRead(t, d, sqllog.Table{Name: "wide"})
		for _, i := range []int{0, 52, 61, 62, 63, 125, 129} {
			d.Exec(t, fmt.Sprintf(`UPDATE wide SET c%d = 1`, i))
			require.Equal(t, []string{fmt.Sprintf("sql:wide %x", uint64(catalog.Bit(i)))}, r.touched(), i)
		}

		// Each of the last rows of a bulk statement changes another column.
		d.Exec(t, `INSERT INTO wide (c1) SELECT n FROM `+series(2500))
		r.changes()
		d.Exec(t, `UPDATE wide SET c2 = (c1 < 3498), c62 = (c1 = 3498), c3 = (c1 = 3499) WHERE c1 > 0 ORDER BY c1`)
		var mask uint64
		for _, change := range r.changes() {
			mask |= uint64(change.Scopes[0].Columns)
		}
		require.EqualValues(t, catalog.Bit(2)|catalog.Bit(62)|catalog.Bit(3), mask)
	})
}

func TestMySQLATableIsKeyedByItsPrimaryKeyForeignKeysAndIndexes(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		d.Exec(t, `CREATE TABLE parents (a integer, b integer, PRIMARY KEY (a, b))`,
			`CREATE TABLE things (k1 integer, k2 integer, f1 integer, f2 integer, leads integer(5) ZEROFILL, follows integer, body text, day date,
				PRIMARY KEY (k1, k2), FOREIGN KEY (f1, f2) REFERENCES parents (a, b), INDEX (leads, follows), FULLTEXT (body), INDEX (day))`)
		r := installAndRead(t, d, sqllog.Table{Name: "things"})
		d.Exec(t, `INSERT INTO things VALUES (1, 2, NULL, NULL, 5, 6, 'secret', '2020-01-01')`)
		require.Equal(t, []string{
			"sql:things", "sql:things/f1=null", "sql:things/f2=null", "sql:things/k1=1", "sql:things/k2=2", "sql:things/leads=5",
		}, r.touched())
	})
}

func TestMySQLTriggersSpellTextAsReadersDo(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		d.Exec(t, `CREATE TABLE things (a varchar(300), b varchar(300) CHARACTER SET latin1, c varchar(300) CHARACTER SET utf16)`)
		r := installAndRead(t, d, sqllog.Table{Name: "things", By: []string{"a", "b", "c"}})
		for _, text := range []string{"", "Ann Lee  ", `it's "a" \ b=*`, "null", strings.Repeat("Ab ", 90), "Zoë", "a\tb"} {
			spelling := catalog.Any
			if catalog.IsPrintableASCII(text) {
				spelling = catalog.SpellText(text)
			}
			_, err := d.DB.Exec(`INSERT INTO things VALUES (?, ?, ?)`, text, text, text)
			require.NoError(t, err)
			require.Equal(t, []string{"sql:things", "sql:things/a=" + spelling, "sql:things/b=" + spelling, "sql:things/c=" + spelling}, r.touched(), text)
		}
	})
}

func TestMySQLAnEnumIsNamedByItsLabelAndItsPosition(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		d.Exec(t, `CREATE TABLE jobs (state enum('new', 'done'), INDEX (state))`)
		p := start(t, d, watch(sqllog.Table{Name: "jobs"}))
		var reads []*read
		for _, value := range []any{"done", 2, "2", "02", " 2"} {
			reads = append(reads, p.narrowed("jobs", "state", value, `SELECT count(*) FROM jobs WHERE state = ?`, value).is("0"))
		}
		fresh := p.narrowed("jobs", "state", "new", `SELECT count(*) FROM jobs WHERE state = 'new'`).is("0")
		p.write(`INSERT INTO jobs VALUES (2)`)
		fresh.hits()
		for _, r := range reads {
			want, err := r.load(t.Context())
			require.NoError(t, err)
			r.is(want)
		}
	})
}

func TestMySQLABulkStatementGoesWideOnlyOnKeysWithManyValues(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		r := installAndRead(t, d, users, sqllog.Table{Name: "entries", By: []string{"id", "user_id", "title"}})
		session := mysqlSession(t, d)
		const rows = 6000
		for _, bulk := range []struct{ statement, mask string }{
			{`INSERT INTO entries SELECT n, IF(n = 6999, 9, 7 + n % 2), 'bulk' FROM ` + series(rows) + ` ORDER BY n`, ""},
			{`UPDATE entries SET title = 'Bulk' WHERE id >= 1000 ORDER BY id`, " 8"},
			{`DELETE FROM entries WHERE id >= 1000 ORDER BY id`, ""},
		} {
			mysqlExec(t, session, bulk.statement)
			written := mysqlValue(t, d.DB, `SELECT count(*) < 5000 FROM gencache_outbox`)
			require.Equal(t, "1", written, "most rows were written to the outbox")
			var others []string
			for _, scope := range r.touched() {
				scope, ok := strings.CutSuffix(scope, bulk.mask)
				require.True(t, ok, scope)
				if !strings.HasPrefix(scope, "sql:entries/id=") || scope == "sql:entries/id=*" {
					others = append(others, scope)
				}
			}
			require.Equal(t, []string{
				"sql:entries", "sql:entries/id=*", "sql:entries/title=" + catalog.SpellText("bulk"),
				"sql:entries/user_id=7", "sql:entries/user_id=8", "sql:entries/user_id=9",
			}, others, bulk.statement)
			r.number()
		}

		mysqlExec(t, session, `DELETE FROM entries WHERE id = 20`)
		require.Equal(t, []string{"sql:entries", "sql:entries/id=20", "sql:entries/title=" + catalog.SpellText("c"), "sql:entries/user_id=2"}, r.touched())
	})
}

func TestMySQLEveryWriteIsATouchWhileASessionPinsItsTime(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		d.Exec(t, `CREATE TABLE counts (n integer)`)
		r := installAndRead(t, d, sqllog.Table{Name: "counts"})
		for _, pinned := range []string{"1700000000.5", "UNIX_TIMESTAMP()", "UNIX_TIMESTAMP(NOW(6)) + 60.000001", "UNIX_TIMESTAMP(NOW(6))"} {
			session := mysqlSession(t, d)
			mysqlExec(t, session, `SET timestamp = `+pinned, `INSERT INTO counts SELECT 0 FROM `+series(2100))
			changes := r.changes()
			if pinned != "UNIX_TIMESTAMP(NOW(6))" { // only that one looks like the time of a statement
				require.GreaterOrEqual(t, len(changes), 2100, pinned)
			}
			for range 3 {
				time.Sleep(time.Millisecond)
				mysqlExec(t, session, `INSERT INTO counts VALUES (0)`)
				require.Equal(t, []string{"sql:counts"}, r.touched(), pinned)
			}
			r.number()
		}
	})
}

func TestMySQLACascadeNamesTheRowsOfItsParentWhereOnlyOneKeyLeadsThere(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		d.Exec(t, `CREATE TABLE orgs (id integer PRIMARY KEY)`,
			`CREATE TABLE teams (id integer PRIMARY KEY, org integer, FOREIGN KEY (org) REFERENCES orgs (id) ON DELETE CASCADE)`,
			`CREATE TABLE tags (code integer PRIMARY KEY, label varchar(9))`,
			`CREATE TABLE people (id integer PRIMARY KEY)`,
			`CREATE TABLE tasks (id integer PRIMARY KEY, team integer, tag integer, author integer, editor integer,
				FOREIGN KEY (team) REFERENCES teams (id) ON DELETE CASCADE,
				FOREIGN KEY (tag) REFERENCES tags (code) ON DELETE SET NULL ON UPDATE CASCADE,
				FOREIGN KEY (author) REFERENCES people (id) ON DELETE CASCADE, FOREIGN KEY (editor) REFERENCES people (id) ON DELETE CASCADE)`,
			`CREATE TABLE replies (id integer PRIMARY KEY, tag integer, parent integer,
				FOREIGN KEY (tag) REFERENCES tags (code) ON DELETE CASCADE, FOREIGN KEY (parent) REFERENCES replies (id) ON DELETE CASCADE)`,
			`INSERT INTO orgs VALUES (1)`, `INSERT INTO teams VALUES (2, 1)`, `INSERT INTO tags VALUES (3, '')`, `INSERT INTO people VALUES (4)`)
		r := installAndRead(t, d, sqllog.Table{Name: "tasks", By: []string{"team", "tag"}}, sqllog.Table{Name: "replies"})
		for _, step := range []struct{ statement, touched string }{
			{`UPDATE tags SET label = 'x'`, ``},
			{`UPDATE tags SET code = 5`, `sql:tasks sql:tasks/tag=3 sql:tasks/tag=5 sql:tasks/tag=null sql:tasks/team=*`},
			{`DELETE FROM tags`, `sql:replies sql:replies/* sql:tasks sql:tasks/tag=5 sql:tasks/tag=null sql:tasks/team=*`},
			{`DELETE FROM teams`, `sql:tasks sql:tasks/tag=* sql:tasks/team=2`},
			{`DELETE FROM orgs`, `sql:tasks sql:tasks/*`},
			{`DELETE FROM people`, `sql:tasks sql:tasks/*`},
		} {
			d.Exec(t, step.statement)
			require.Equal(t, step.touched, strings.Join(r.touched(), " "), step.statement)
		}
	})
}

func TestMySQLMigrationsWorkWithTheTriggersInPlace(t *testing.T) {
	onMySQL(t, func(t *testing.T, d *databases.Database) {
		d.Exec(t, `CREATE TABLE posts (id integer PRIMARY KEY, a integer, b integer, spare integer)`, `INSERT INTO posts VALUES (1, 0, 0, 0)`)
		p := start(t, d, watch(sqllog.Table{Name: "posts"}))
		writer := mysqlSession(t, d) // a connection keeps its plans for the triggers
		column := func(name string) *read { return p.query(`SELECT ` + name + ` FROM posts WHERE id = 1`) }
		// follows checks that each of the values reaches a reader of the column, cached or not.
		follows := func(name string, values ...string) {
			t.Helper()
			r := column(name)
			for _, value := range values {
				r.fetch()
				r.fetch()
				mysqlExec(t, writer, `UPDATE posts SET `+name+` = '`+value+`'`)
				require.Equal(t, value, r.fetch().value, name)
			}
		}
		for _, step := range []struct {
			migration, column string
			values            []string
			staysCached       bool // the other columns, before the next Install
		}{
			{`ADD COLUMN fresh integer DEFAULT 0 FIRST`, "fresh", []string{"1", "2"}, true},
			{`MODIFY a bigint AFTER spare`, "a", []string{"1", "2"}, true},
			{`RENAME COLUMN a TO b, RENAME COLUMN b TO a`, "a", []string{"3", "4"}, true},
			{`MODIFY a varchar(9)`, "a", []string{"x", "X"}, false},
			{`RENAME COLUMN b TO c`, "c", []string{"5", "6"}, false},
			{`DROP COLUMN spare`, "c", []string{"7", "8"}, false},
		} {
			p.write(`ALTER TABLE posts ` + step.migration)
			follows(step.column, step.values...)
			if step.staysCached {
				column("id").is("1")
			}
			p.settle()
			id := column("id").is("1")
			follows(step.column, step.values...)
			column(step.column).is(step.values[1])
			id.hits()
		}

		p.write(`RENAME TABLE posts TO articles`)
		mysqlExec(t, writer, `UPDATE articles SET c = 9`)
		r := installAndRead(t, d, sqllog.Table{Name: "articles"})
		mysqlExec(t, writer, `DELETE FROM articles`)
		require.Equal(t, []string{"sql:articles", "sql:articles/id=1"}, r.touched())
		d.Exec(t, `DROP TABLE articles`)
		require.Contains(t, r.compared(), "sql:")
	})
}
