package sqllog_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/internal/sql/catalog"
)

func TestPostgresMaskHasTheColumnsWhoseBytesChanged(t *testing.T) {
	d := newPostgres(t)
	columns := []struct{ typ, before, after string }{
		{"integer", "1", "2"},
		{"integer", "NULL", "0"},
		{"numeric", "1.0", "1.00"},
		{"float8", "'0'", "'-0'"},
		{"float8", "'NaN'", "NULL"},
		{"interval", "'1 day'", "'24 hours'"},
		{"json", `'{"a":1}'`, `'{"a": 1}'`},
		{"jsonb", "'1.0'", "'1.00'"},
		{"point", "'(1,2)'", "'(1,3)'"},
		{"text", "'ann'", "'Ann'"},
		{"text", "repeat(md5('a'), 9000)", "repeat(md5('a'), 8999) || md5('b')"},
		{"bpchar", "'a'", "'a '"},
		{"citext", "'ann'", "'ANN'"},
		{"mood", "'sad'", "'glad'"},
		{"amount", "1.0", "1.00"},
		{"numeric[]", "'{1.0}'", "'{1.00}'"},
		{"pair", "ROW(NULL, NULL)", "NULL"},
		{"timetz", "'12:00+00'", "'13:00+01'"},
	}
	d.Exec(t, `CREATE EXTENSION citext`, `CREATE TYPE mood AS ENUM ('sad', 'glad')`, `CREATE DOMAIN amount AS numeric`,
		`CREATE TYPE pair AS (a integer, b integer)`, `CREATE TABLE things ()`, `INSERT INTO things DEFAULT VALUES`)
	for i, c := range columns {
		d.Exec(t, fmt.Sprintf(`ALTER TABLE things ADD c%d %s; UPDATE things SET c%[1]d = %[3]s`, i, c.typ, c.before))
	}
	installOnPostgres(t, d.DB, watchNamed("things"))
	for i, c := range columns {
		require.Empty(t, postgresRecords(t, d, fmt.Sprintf(`UPDATE things SET c%d = %s`, i, c.before)), c)
		require.Equal(t, []string{fmt.Sprint("sql:things ", 2<<i)},
			postgresRecords(t, d, fmt.Sprintf(`UPDATE things SET c%d = %s`, i, c.after)), c)
	}
}

func TestPostgresColumnsPastTheMasksWidthShareItsBits(t *testing.T) {
	d := newPostgres(t)
	var columns []string
	for i := range 130 {
		columns = append(columns, fmt.Sprintf("c%d integer DEFAULT 0", i))
	}
	d.Exec(t, `CREATE TABLE wide (`+strings.Join(columns, ", ")+`)`, `INSERT INTO wide DEFAULT VALUES`, `CREATE INDEX ON wide (c62)`)
	installOnPostgres(t, d.DB, watchNamed("wide"))
	for _, i := range []int{0, 61, 63, 129} {
		require.Equal(t, []string{fmt.Sprint("sql:wide ", int64(catalog.Bit(i)), " c62=0")},
			postgresRecords(t, d, fmt.Sprintf(`UPDATE wide SET c%d = 1`, i)))
	}
	require.Equal(t, []string{"sql:wide -9223372036854775808 c62=0 c62=1"}, postgresRecords(t, d, `UPDATE wide SET c62 = 1`))
}

func TestPostgresDefaultKeysArePrimaryForeignAndLeadingColumns(t *testing.T) {
	d := newPostgres(t)
	d.Exec(t, `CREATE TABLE owners (id integer PRIMARY KEY)`, `INSERT INTO owners VALUES (3)`,
		`CREATE TABLE things (a integer, b integer, owner integer REFERENCES owners, "e mail" text, second integer, day date, PRIMARY KEY (a, b))`,
		`CREATE INDEX ON things ("e mail", second)`, `CREATE INDEX ON things (day)`, `CREATE INDEX ON things ((second + 1))`)
	installOnPostgres(t, d.DB, watchNamed("things"))
	require.Equal(t, []string{"sql:things 0 a=1 b=2 owner=3 e%20mail=" + catalog.SpellText("zoë")},
		postgresRecords(t, d, `INSERT INTO things VALUES (1, 2, 3, 'Zoë ', 5, now())`))
}

// startPostgresBulk starts a process on 3,000 entries of user 1, and one each of users 2 and 3.
func startPostgresBulk(t *testing.T) *process {
	d := newPostgres(t)
	createReader(t, d)
	d.Exec(t, `ALTER TABLE entries ADD stars integer DEFAULT 0`, `DELETE FROM entries`,
		`INSERT INTO entries SELECT n, 1, 'a' FROM generate_series(1, 3000) n`, `INSERT INTO entries VALUES (5002, 2, 'b'), (5003, 3, 'c')`)
	return start(t, d, watch(users, entries))
}

func TestPostgresBulkStatementGoesWideOnlyWhereItHasTooManyValues(t *testing.T) {
	p := startPostgresBulk(t)
	const stars = `SELECT sum(stars) FROM entries WHERE user_id = ?`
	ann, bob := p.query(stars, 1).is("0"), p.query(stars, 2).is("0")
	last := p.query(`SELECT stars FROM entries WHERE id = 3000`).is("0")
	title := p.query(`SELECT title FROM entries WHERE id = 3000`).is("a")
	records := postgresRecords(t, p.d, `UPDATE entries SET stars = 1 WHERE user_id = 1`)
	require.Len(t, records, 2*catalog.MaxValues+1)
	require.Equal(t, "sql:entries 16 id=*", records[len(records)-1])
	ann.is("3000")
	last.is("1")
	bob.hits()
	title.hits()
}

func TestPostgresBulkTransactionMissesNoLaterChange(t *testing.T) {
	p := startPostgresBulk(t)
	const bulk = `UPDATE entries SET stars = stars + 1 WHERE user_id = 1`
	const titles = `SELECT max(title) FROM entries WHERE user_id = ?`
	ann, bob, cy := p.query(titles, 1).is("a"), p.query(titles, 2).is("b"), p.query(titles, 3).is("c")

	// Another column, of a user who has been named already.
	postgresRecords(t, p.d, bulk, `UPDATE entries SET title = 'x' WHERE id = 1`)
	ann.is("x")
	bob.hits()

	// A user whose first change was undone.
	const rename = `UPDATE entries SET title = 'y' WHERE user_id = 2`
	postgresRecords(t, p.d, bulk, `SAVEPOINT s`, rename, `ROLLBACK TO s`, rename)
	bob.is("y")
	cy.hits()

	// Every key is wide, but only for some columns.
	postgresRecords(t, p.d, `UPDATE entries SET user_id = 10000 + id WHERE user_id = 1`, `DELETE FROM entries WHERE user_id = 2`)
	bob.is("")

	cy.is("c")
	postgresRecords(t, p.d, `UPDATE entries SET stars = 9`, `TRUNCATE entries`)
	cy.is("")
}

func TestPostgresStopsWritingOnceEveryKeyIsWide(t *testing.T) {
	d := newPostgres(t)
	d.Exec(t, `CREATE TABLE keyed (id integer PRIMARY KEY, other integer UNIQUE)`, `CREATE TABLE plain (n integer)`)
	installOnPostgres(t, d.DB, watchNamed("keyed", "plain"))
	records := postgresRecords(t, d, `INSERT INTO keyed SELECT n, n FROM generate_series(1, 5000) n`)
	require.Equal(t, []string{"sql:keyed -1 id=* other=*"}, records[2*catalog.MaxValues:])
	require.Len(t, postgresRecords(t, d, `INSERT INTO plain SELECT generate_series(1, 5000)`), catalog.MaxValues+1)
}

func TestPostgresCountsTheRowsOfEachHomeApart(t *testing.T) {
	d := newPostgres(t)
	var counts []*read
	for _, tenant := range []string{"first", "second"} {
		d.Exec(t, `CREATE SCHEMA `+tenant, `CREATE TABLE `+tenant+`.things (id integer PRIMARY KEY)`)
		own := *d
		own.DSN += "&search_path=" + tenant
		counts = append(counts, start(t, &own, watchNamed("things")).query(`SELECT count(*) FROM things WHERE id = 7`).is("0"))
	}
	d.Exec(t, `INSERT INTO first.things SELECT generate_series(1, 2500); INSERT INTO second.things VALUES (7)`)
	for _, count := range counts {
		count.is("1")
	}
}

func TestPostgresTooManyChangesOfOneTableLeaveTheOthersAlone(t *testing.T) {
	p := startReader(t, newPostgres(t))
	name := p.query(`SELECT name FROM users WHERE id = 1`).is("ann")
	ann := p.titlesOf(1).is("a b")
	p.d.Exec(t, `INSERT INTO gencache_public.gencache_changes (record) SELECT 'sql:entries 0 id=' || generate_series(1, 12000);
		DELETE FROM entries WHERE id = 10`)
	other := newLog(t, p.d, watch(users))
	require.Less(t, headOf(t, other).Seq, uint64(100))
	ann.is("b")
	name.hits()
}

// A transaction with more than 64 subtransactions slows every snapshot of the server.
func TestPostgresTriggersUseUpNoTransactionIDs(t *testing.T) {
	d := newPostgres(t)
	createReader(t, d)
	installOnPostgres(t, d.DB, watch(entries))
	tx := begin(t, d.DB, `UPDATE entries SET title = 'x'`, `DELETE FROM entries`)
	require.Equal(t, "6", postgresValue(t, tx, `SELECT count(*) FROM gencache_public.gencache_changes WHERE xmin = pg_current_xact_id()::xid`))
}

func TestPostgresMigrationsWorkWithTheTriggersInPlace(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		d.Exec(t, `CREATE TABLE posts (id integer PRIMARY KEY, spare integer, a integer, b integer)`, `INSERT INTO posts VALUES (1, 0, 1, 2)`)
		p := start(t, d, watchNamed("posts"))
		writer := takeConn(t, d.DB) // it keeps its plans for the triggers
		var reads []*read
		for _, column := range []string{"a", "b", "posts"} {
			reads = append(reads, p.query(`SELECT `+column+`::text FROM posts WHERE id = '1'`))
		}
		agree := func(after string) {
			for _, r := range reads {
				r.fetch()
				require.Equal(t, postgresValue(t, d.DB, r.name), r.fetch().value, "%s, after %s", r.name, after)
			}
		}
		edit := func(after string) {
			agree(after)
			for _, column := range strings.Fields(postgresValue(t, d.DB,
				`SELECT attname FROM pg_attribute WHERE attrelid = 'posts'::regclass AND attname <> 'id' AND attnum > 0 AND NOT attisdropped`)) {
				_, err := writer.ExecContext(t.Context(), fmt.Sprintf(`UPDATE posts SET %s = %[1]s + 10`, column))
				require.NoError(t, err, after)
				agree(after)
			}
		}
		for _, migration := range []string{
			`ALTER TABLE posts ADD c integer DEFAULT 3`,
			`ALTER TABLE posts DROP spare`,
			`ALTER TABLE posts RENAME a TO x; ALTER TABLE posts RENAME b TO a; ALTER TABLE posts RENAME x TO b`,
			`ALTER TABLE posts DROP a; ALTER TABLE posts ADD a integer DEFAULT 4`,
			`ALTER TABLE posts ALTER b TYPE numeric`,
			`ALTER TABLE posts ALTER id TYPE text`,
			`ALTER TABLE posts RENAME TO old; CREATE TABLE posts (LIKE old INCLUDING ALL); INSERT INTO posts TABLE old`,
		} {
			d.Exec(t, migration)
			p.sync()
			edit(migration)
			p.settle()
			edit("Install after " + migration)

			b := reads[1].is(postgresValue(t, d.DB, reads[1].name))
			_, err := writer.ExecContext(t.Context(), `UPDATE posts SET a = a + 1`)
			require.NoError(t, err)
			b.hits()
		}
		require.Empty(t, postgresRecords(t, d, `DELETE FROM old`), "the renamed table has kept its triggers")

		d.Exec(t, `DROP TABLE posts`)
		require.NoError(t, newLog(t, d, watchNamed()).Install(t.Context()))
		require.NotContains(t, installed(t, d), "gencache_v2")
	}, pg, bouncer)
}

func TestPostgresQueriesOfTheOldColumnsStayCachedAfterAddColumn(t *testing.T) {
	p := startReader(t, newPostgres(t))
	p.write(`ALTER TABLE entries ADD stars integer DEFAULT 0`)
	p.titlesOf(1).is("a b")
	stars := p.query(`SELECT sum(stars) FROM entries`)
	stars.isUntracked("Install")
	p.settle()
	stars.is("0")
}

func TestPostgresKeyThatHasBecomeTextIsNotWrittenOut(t *testing.T) {
	d := newPostgres(t)
	d.Exec(t, `CREATE TABLE sessions (token integer PRIMARY KEY)`)
	installOnPostgres(t, d.DB, watchNamed("sessions"))
	d.Exec(t, `ALTER TABLE sessions ALTER token TYPE text`)
	require.Equal(t, []string{"sql:sessions 0 *"}, postgresRecords(t, d, `INSERT INTO sessions VALUES (E'a\nsecret')`))
}
