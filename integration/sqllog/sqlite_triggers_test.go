package sqllog_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	modernc "modernc.org/sqlite"
)

func TestSQLiteLogsNothingForAnUpdateThatChangesNothing(t *testing.T) {
	eachSQLiteDriver(t, func(t *testing.T, f *sqliteFile) {
		f.startNotes()
		for _, statement := range []string{
			`UPDATE notes SET body = body`,
			`UPDATE notes SET id = id, slug = slug, seen = '0'`,
			`UPDATE OR REPLACE notes SET slug = 'a' WHERE id = 1`,
			`UPDATE notes SET body = 'none' WHERE id = 99`,
		} {
			require.Empty(t, f.recordsOf(statement), statement)
		}
	})
}

func TestSQLiteSeesAChangeBetweenValuesThatCompareEqual(t *testing.T) {
	eachSQLiteDriver(t, func(t *testing.T, f *sqliteFile) {
		f.Exec(t, `CREATE TABLE things (id integer PRIMARY KEY, name text COLLATE NOCASE, padded text COLLATE RTRIM, anything)`,
			`INSERT INTO things VALUES (1, 'ann', 'x', 1)`)
		p := f.start("things")
		for _, c := range []struct{ column, before, after string }{
			{"name", `'ann'`, `'Ann'`},
			{"padded", `'x'`, `'x '`},
			{"anything", `1`, `1.0`},
			{"anything", `1.0`, `NULL`},
		} {
			r := p.query(`SELECT quote(` + c.column + `) FROM things WHERE id = 1`).is(c.before)
			f.Exec(t, `UPDATE things SET `+c.column+` = `+c.after)
			r.is(c.after)
		}
	})
}

func TestSQLiteOutdatesOnlyTheRowsAndColumnsThatChanged(t *testing.T) {
	eachSQLiteDriver(t, func(t *testing.T, f *sqliteFile) {
		p := f.startNotes()
		ann := p.bodiesOf(1).is("one two")
		bob := p.bodiesOf(2).is("three four")
		count := p.query(`SELECT count(*) FROM notes`).is("4")
		bySlug := p.query(`SELECT body FROM notes WHERE slug = ?`, "d").is("four")

		f.Exec(t, `UPDATE notes SET seen = 1`, `UPDATE notes SET body = 'first' WHERE id = 1`)
		ann.is("first two")
		bob.hits()
		count.hits()
		bySlug.hits()

		f.Exec(t, `UPDATE notes SET owner = 1 WHERE id = 3`)
		ann.is("first two three")
		bob.is("four")
		bySlug.hits()

		f.Exec(t, `DELETE FROM notes WHERE id = 4`)
		ann.hits()
		count.is("3")
		bySlug.is("")
	})
}

func TestSQLiteBulkStatementForOneUserOutdatesOnlyThatUser(t *testing.T) {
	eachSQLiteDriver(t, func(t *testing.T, f *sqliteFile) {
		p := f.startNotes()
		bob := p.bodiesOf(2).is("three four")
		ann := p.query(`SELECT sum(seen) FROM notes WHERE owner = 1`).is("0")
		for _, c := range []struct{ statement, sum string }{
			{`INSERT INTO notes (id, owner, seen) SELECT n, 1, 1 FROM ` + series(1500), "1500"},
			{`UPDATE notes SET seen = 2 WHERE owner = 1`, "3004"},
			{`DELETE FROM notes WHERE owner = 1`, ""},
		} {
			f.Exec(t, c.statement)
			ann.is(c.sum)
			bob.hits()
		}
	})
}

func TestSQLiteSeesTheRowThatReplaceRemoves(t *testing.T) {
	// In each case owner 1 loses a row. Owner 3 has one that stays, and is outdated only if the write is not understood.
	cases := map[string]struct {
		schema, write string
		isCoarse      bool
	}{
		"by its rowid": {
			schema: `CREATE TABLE e (owner int); INSERT INTO e VALUES (1), (2), (3)`,
			write:  `UPDATE OR REPLACE e SET _rowid_ = 1 WHERE owner = 2`},
		"by the rowid's alias": {
			schema: `CREATE TABLE e (id integer PRIMARY KEY, owner int); INSERT INTO e VALUES (1, 1), (2, 2), (3, 3)`,
			write:  `UPDATE OR REPLACE e SET id = 1 WHERE owner = 2`},
		"by the table's own rule": {
			schema: `CREATE TABLE e (owner int, slot text COLLATE NOCASE UNIQUE ON CONFLICT REPLACE); INSERT INTO e VALUES (1, 'a'), (3, 'c')`,
			write:  `INSERT INTO e VALUES (2, 'A')`},
		"by a value that its column converts": {
			schema: `CREATE TABLE e (owner int, slot text UNIQUE); INSERT INTO e VALUES (1, '7'), (3, '8')`,
			write:  `REPLACE INTO e VALUES (2, 7)`},
		"by a default": {
			schema: `CREATE TABLE e (owner int, slot text UNIQUE DEFAULT 'main'); INSERT INTO e VALUES (1, 'main'), (3, 'c')`,
			write:  `REPLACE INTO e (owner) VALUES (2)`},
		"by a NULL that becomes the default": {
			schema:   `CREATE TABLE e (owner int, slot text UNIQUE NOT NULL DEFAULT 'main'); INSERT INTO e VALUES (1, 'main'), (3, 'c')`,
			write:    `REPLACE INTO e VALUES (2, NULL)`,
			isCoarse: true},
		"by a virtual column": {
			schema: `CREATE TABLE e (owner int, dir text, file text, path text AS (dir || '/' || file) UNIQUE);
				INSERT INTO e VALUES (1, 'd', 'a'), (2, 'd', 'b'), (3, 'd', 'c')`,
			write: `UPDATE OR REPLACE e SET file = 'a' WHERE owner = 2`},
		"by a column that is generated from a generated one": {
			schema: `CREATE TABLE e (owner int, a int, b int, total int AS (a + b) STORED, twice int AS (2 * total) STORED UNIQUE);
				INSERT INTO e VALUES (1, 1, 1), (2, 1, 2), (3, 1, 3)`,
			write: `UPDATE OR REPLACE e SET b = 1 WHERE owner = 2`},
		"by a column that is generated from a rowid yet to be chosen": {
			schema:   `CREATE TABLE e (id integer PRIMARY KEY, owner int, slot int AS (id % 2) UNIQUE); INSERT INTO e VALUES (1, 1), (2, 3)`,
			write:    `REPLACE INTO e (owner) VALUES (2)`,
			isCoarse: true},
		"by entering a partial index": {
			schema: `CREATE TABLE e (owner int, slot int, state text); CREATE UNIQUE INDEX live ON e (slot) WHERE e.state = 'live';
				INSERT INTO e VALUES (1, 1, 'live'), (2, 1, 'draft'), (3, 3, 'live')`,
			write: `UPDATE OR REPLACE e SET state = 'live' WHERE owner = 2`},
		"by an expression that uses a column's collation": {
			schema: `CREATE TABLE e (owner int, state text COLLATE NOCASE); CREATE UNIQUE INDEX one_live ON e (CASE WHEN state = 'live' THEN 1.5 END);
				INSERT INTO e VALUES (1, 'live'), (3, 'draft')`,
			write: `REPLACE INTO e VALUES (2, 'LIVE')`},
		"by an index whose condition names the rowid": {
			schema: `CREATE TABLE e (owner int, slot int); CREATE UNIQUE INDEX early ON e (slot) WHERE rowid < 9; INSERT INTO e VALUES (1, 1), (3, 3)`,
			write:  `REPLACE INTO e VALUES (2, 1)`, isCoarse: true},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			eachSQLiteDriver(t, func(t *testing.T, f *sqliteFile) {
				f.Exec(t, c.schema, `CREATE INDEX e_owner ON e (owner)`)
				p := f.start("e")
				removed := p.query(`SELECT count(*) FROM e WHERE owner = 1`).is("1")
				kept := p.query(`SELECT count(*) FROM e WHERE owner = 3`).is("1")
				f.Exec(t, c.write)
				removed.is("0")
				require.Equal(t, c.isCoarse, kept.fetch().loaded)
			})
		})
	}
}

func TestSQLiteTakesAValueOfAnyTypeInAKey(t *testing.T) {
	eachSQLiteDriver(t, func(t *testing.T, f *sqliteFile) {
		f.Exec(t, `CREATE TABLE odd (n integer UNIQUE, s text UNIQUE, u uuid UNIQUE)`)
		f.start("odd")
		for _, value := range []string{`'a b'`, `'é' || char(10)`, `x'00ff20'`, `1.5`, `''`, `printf('%.300c', 'x')`, `'a' || char(0) || ' b'`} {
			record := f.recordsOf(fmt.Sprintf(`INSERT INTO odd VALUES (%[1]s, %[1]s, %[1]s)`, value))
			require.Regexp(t, `^sql:odd 0 n=\* s='[0-9A-F]{0,400} u=\*\n$`, record, value)
		}
	})
}

func TestSQLiteNarrowsNoTextInUTF16(t *testing.T) {
	t.Parallel()
	f := newSQLiteFile(t, "sqlite")
	file := f.Name + "-utf16"
	f.DSN = "file:" + file + "?_pragma=busy_timeout(30000)"
	f.DB = f.pool(f.DSN)
	f.Exec(t, `PRAGMA encoding = 'UTF-16le'; CREATE TABLE first (n integer)`)
	p := f.startNotes()
	require.Equal(t, "UTF-16le", f.answer(`PRAGMA encoding`))
	bySlug := p.query(`SELECT body FROM notes WHERE slug = ?`, "a").is("one")
	bob := p.bodiesOf(2).is("three four")
	f.Exec(t, `UPDATE notes SET body = 'first' WHERE id = 1`)
	bySlug.is("first")
	bob.hits()
}

func TestSQLiteWatchesAVeryWideTable(t *testing.T) {
	for _, width := range []int{70, 1200, 1999} {
		t.Run(fmt.Sprint(width), func(t *testing.T) {
			t.Parallel()
			f := newSQLiteFile(t, "sqlite3")
			var columns strings.Builder
			for i := range width {
				fmt.Fprintf(&columns, ", c%d integer DEFAULT 0", i+1)
			}
			f.Exec(t, `CREATE TABLE wide (id integer PRIMARY KEY`+columns.String()+`)`, `INSERT INTO wide (id) VALUES (1)`)
			p := f.start("wide")
			for _, column := range []string{"c62", "c63", fmt.Sprint("c", width)} {
				r := p.query(`SELECT ` + column + ` FROM wide WHERE id = 1`).is("0")
				f.Exec(t, `UPDATE wide SET `+column+` = 1`)
				r.is("1")
			}
		})
	}
}

func TestSQLiteWatchesTablesAndColumnsWithItsOwnWordsForNames(t *testing.T) {
	eachSQLiteDriver(t, func(t *testing.T, f *sqliteFile) {
		f.Exec(t, `CREATE TABLE old (id integer PRIMARY KEY, record text UNIQUE, rowid int) WITHOUT ROWID`,
			`CREATE TABLE new (id integer PRIMARY KEY, record text UNIQUE, rowid int, _rowid_ int, oid int)`)
		p := f.start("old", "new")
		for _, table := range []string{"old", "new"} {
			f.Exec(t, `INSERT INTO `+table+` (id, record) VALUES (1, 'a'), (2, 'b')`)
			first := p.query(`SELECT record FROM ` + table + ` WHERE id = 1`).is("a")
			f.Exec(t, `UPDATE OR REPLACE `+table+` SET record = 'a' WHERE id = 2`)
			first.is("")
		}
	})
}

func TestSQLiteSeesWhatTheUsersOwnTriggersAndCascadesDo(t *testing.T) {
	eachSQLiteDriver(t, func(t *testing.T, f *sqliteFile) {
		f.Exec(t, `CREATE TABLE teams (id integer PRIMARY KEY)`,
			`CREATE TABLE people (id integer PRIMARY KEY, team integer REFERENCES teams ON DELETE CASCADE, name text, edits integer DEFAULT 0)`,
			`INSERT INTO teams VALUES (1), (2)`)
		p := f.start("people")
		// The newest trigger runs first, so these change the row before the log's own read it.
		f.Exec(t, `CREATE TRIGGER moves AFTER INSERT ON people BEGIN UPDATE people SET team = 2 WHERE id = NEW.id; END`,
			`CREATE TRIGGER counts AFTER UPDATE OF name ON people BEGIN UPDATE people SET edits = edits + 1 WHERE id = NEW.id; END`)
		count := p.query(`SELECT count(*) FROM people WHERE team = 2`).is("0")
		f.Exec(t, `INSERT INTO people (id, team, name) VALUES (1, 1, 'ann')`)
		count.is("1")
		edits := p.query(`SELECT edits FROM people WHERE id = 1`).is("0")
		name := p.query(`SELECT name FROM people WHERE id = 1`).is("ann")
		f.Exec(t, `UPDATE people SET name = 'amy'`)
		edits.is("1")
		name.is("amy")
		f.Exec(t, `DROP TABLE teams`)
		count.is("0")
	})
}

func init() {
	modernc.MustRegisterCollationUtf8("by_length", func(a, b string) int { return len(a) - len(b) })
}

func TestSQLiteShellCanWriteATableWhoseCollationItLacks(t *testing.T) {
	t.Parallel()
	f := newSQLiteFile(t, "sqlite")
	f.Exec(t, `CREATE TABLE words (id integer PRIMARY KEY, word text COLLATE by_length)`)
	p := f.start("words")
	r := p.query(`SELECT id FROM words WHERE word = 'abc'`).is("")
	f.Shell(t, `INSERT INTO words VALUES (1, 'xyz');`)
	r.is("1")
}

func TestSQLiteTriggersLeaveAStatementsResultAlone(t *testing.T) {
	eachSQLiteDriver(t, func(t *testing.T, f *sqliteFile) {
		p := f.startNotes()
		result, err := p.app.Exec(`INSERT INTO notes (id, slug) VALUES (700, 'x'), (800, 'y')`)
		require.NoError(t, err)
		id, err := result.LastInsertId()
		require.NoError(t, err)
		count, err := result.RowsAffected()
		require.NoError(t, err)
		require.Equal(t, []int64{800, 2}, []int64{id, count})
	})
}
