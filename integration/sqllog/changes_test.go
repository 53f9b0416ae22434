package sqllog_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/sqllog"
)

const titlesOf = `SELECT title FROM entries WHERE user_id = ? ORDER BY id`

func (p *process) titlesOf(user int) *read {
	return p.query(titlesOf, user)
}

func TestEveryCommittedChangeIsATouch(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		all := p.query(`SELECT title FROM entries ORDER BY id`).is("a b c")
		ann, bob, nobody := p.titlesOf(1).is("a b"), p.titlesOf(2).is("c"), p.titlesOf(3).is("")
		names := p.query(`SELECT name FROM users ORDER BY id`).is("ann bob")

		p.write(`INSERT INTO entries VALUES (30, 3, 'd')`)
		require.EqualValues(t, "sql:entries", all.fetch().touched)
		require.EqualValues(t, "sql:entries/user_id=3", nobody.fetch().touched)
		all.is("a b c d")
		nobody.is("d")
		ann.hits()

		p.write(`UPDATE entries SET user_id = 2 WHERE id = 11`)
		ann.is("a")
		bob.is("b c")
		nobody.hits()

		p.write(`DELETE FROM entries WHERE id = 20`)
		bob.is("b")
		ann.hits()

		upsert := `INSERT INTO entries VALUES (10, 2, 'e') ON CONFLICT (id) DO UPDATE SET user_id = 2, title = 'e'`
		if d.IsMySQL() {
			upsert = `INSERT INTO entries VALUES (10, 2, 'e') ON DUPLICATE KEY UPDATE user_id = 2, title = 'e'`
		}
		p.write(upsert)
		ann.is("")
		bob.is("e b")

		d.Shell(t, `UPDATE entries SET title = 'f' WHERE id = 30;`)
		nobody.becomes("f")

		p.write(`DELETE FROM entries`)
		all.is("")
		bob.is("")
		names.hits()
	}, databases.All...)
}

func TestOnlyACommitIsATouch(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		ann, bob := p.titlesOf(1).is("a b"), p.titlesOf(2).is("c")
		require.NoError(t, begin(t, d.DB, `DELETE FROM entries`).Rollback())
		p.write(`UPDATE entries SET title = 'x' WHERE id = 99`)
		ann.hits()

		tx := begin(t, d.DB, `SAVEPOINT s`, `DELETE FROM entries WHERE id = 10`, `ROLLBACK TO SAVEPOINT s`, `DELETE FROM entries WHERE id = 20`)
		p.sync()
		bob.hits()
		require.NoError(t, tx.Commit())
		p.sync()
		ann.hits()
		bob.is("")
	})
}

func TestALongTransactionDelaysOnlyItsOwnTouches(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		ann, bob := p.titlesOf(1).is("a b"), p.titlesOf(2).is("c")
		long := begin(t, d.DB, `UPDATE entries SET title = 'late' WHERE id = 10`)
		for _, title := range []string{"x", "y", "z"} {
			p.write(`UPDATE entries SET title = '` + title + `' WHERE id = 20`)
			bob.is(title)
		}
		ann.hits()
		require.NoError(t, long.Commit())
		p.sync()
		ann.is("late b")
	}, pg, bouncer, mariaDB, mySQL)
}

func TestABulkStatementGoesWideOnlyWhereItHasManyValues(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		last := p.query(`SELECT title FROM entries WHERE id = 3999`).is("")
		names := p.query(`SELECT name FROM users ORDER BY id`).is("ann bob")
		others := p.titlesOf(2).is("c")
		conn, err := d.DB.Conn(t.Context())
		require.NoError(t, err)
		defer conn.Close()
		_, err = conn.ExecContext(t.Context(), `INSERT INTO entries SELECT n, 7, 'bulk' FROM `+series(3000)+` ORDER BY n`)
		require.NoError(t, err)
		p.sync()
		last.is("bulk")
		names.hits()
		others.hits()

		// The next statement of that connection counts from zero again.
		ann := p.titlesOf(1).is("a b")
		_, err = conn.ExecContext(t.Context(), `UPDATE entries SET title = 'one' WHERE id = 3999`)
		require.NoError(t, err)
		p.sync()
		last.is("one")
		ann.hits()
	})
}

func TestForeignKeyActionsAreTouches(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		d.Exec(t,
			`CREATE TABLE orgs (id integer PRIMARY KEY, name varchar(9))`,
			`CREATE TABLE teams (id integer PRIMARY KEY, org integer, FOREIGN KEY (org) REFERENCES orgs (id) ON DELETE CASCADE)`,
			`CREATE TABLE tags (code varchar(9) PRIMARY KEY, label varchar(9))`,
			`CREATE TABLE tasks (id integer PRIMARY KEY, team integer, tag varchar(9), parent integer,
				FOREIGN KEY (team) REFERENCES teams (id) ON DELETE CASCADE,
				FOREIGN KEY (tag) REFERENCES tags (code) ON DELETE SET NULL ON UPDATE CASCADE,
				FOREIGN KEY (parent) REFERENCES tasks (id) ON DELETE CASCADE)`,
			`INSERT INTO orgs VALUES (1, ''), (2, '')`, `INSERT INTO teams VALUES (1, 1), (2, 2)`, `INSERT INTO tags VALUES ('red', '')`,
			`INSERT INTO tasks VALUES (1, 1, NULL, NULL), (2, 2, 'red', NULL), (3, 2, NULL, NULL), (4, 2, NULL, 3)`)
		p := start(t, d, watch(sqllog.Table{Name: "tasks", By: []string{"id"}}))
		task := func(id int) *read {
			return p.query(`SELECT coalesce(tag, 'none') FROM tasks WHERE id = ?`, id)
		}
		first := task(1).is("none")
		p.write(`DELETE FROM orgs WHERE id = 1`)
		first.is("")

		second := task(2).is("red")
		p.write(`UPDATE tags SET label = 'Red'`, `UPDATE orgs SET name = 'x'`)
		second.hits()
		p.write(`UPDATE tags SET code = 'blue'`)
		second.is("blue")
		p.write(`DELETE FROM tags`)
		second.is("none")

		child := task(4).is("none")
		p.write(`DELETE FROM tasks WHERE id = 3`)
		child.is("")
	})
}

func TestRowsThatReplaceRemovesAreTouched(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		d.Exec(t, `CREATE TABLE seats (id integer PRIMARY KEY, owner integer, code varchar(9) UNIQUE)`,
			`INSERT INTO seats VALUES (1, 1, 'a'), (2, 2, 'b'), (3, 3, 'c')`)
		p := start(t, d, watch(sqllog.Table{Name: "seats", By: []string{"owner"}}))
		seats := func(owner int) *read {
			return p.query(`SELECT code FROM seats WHERE owner = ?`, owner)
		}
		first, second, third := seats(1).is("a"), seats(2).is("b"), seats(3).is("c")
		p.write(`REPLACE INTO seats VALUES (1, 9, 'b')`)
		first.is("")
		second.is("")
		third.hits()
	}, mariaDB, mySQL, sqlite)
}

func TestReplaceIsSeenThroughEveryKindOfUniqueIndex(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		d.Exec(t, `CREATE TABLE people (a integer, b integer, owner integer, email text, nick text, slot integer, live integer, PRIMARY KEY (a, b)) WITHOUT ROWID`,
			`CREATE UNIQUE INDEX by_email ON people (lower(email) DESC, live)`,
			`CREATE UNIQUE INDEX by_nick ON people (nick COLLATE NOCASE)`,
			`CREATE UNIQUE INDEX by_slot ON people (slot) WHERE live = 1 -- a comment`,
			`INSERT INTO people VALUES (1, 1, 1, 'A@x', 'a', 1, 1), (1, 2, 2, 'b@x', 'B', 2, 1), (1, 3, 3, 'c@x', 'c', 3, 1), (1, 4, 4, 'd@x', 'd', 4, 1)`)
		p := start(t, d, watch(sqllog.Table{Name: "people", By: []string{"owner"}}))
		var owners []*read
		for owner := 1; owner <= 4; owner++ {
			owners = append(owners, p.query(`SELECT count(*) FROM people WHERE owner = ?`, owner).is("1"))
		}
		for i, statement := range []string{
			`REPLACE INTO people VALUES (9, 9, 9, 'a@X', 'z', 9, 1)`,
			`UPDATE OR REPLACE people SET nick = 'b' WHERE a = 9`,
			`UPDATE OR REPLACE people SET slot = 3 WHERE a = 9`,
			`UPDATE OR REPLACE people SET a = 1, b = 4 WHERE a = 9`,
		} {
			owners[i].hits()
			p.write(statement)
			owners[i].is("0")
		}
	}, sqlite)
}

func TestAWriteIsSeenWhenAnotherTriggerSkipsTheRest(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		d.Exec(t, `CREATE TRIGGER quiet AFTER UPDATE ON entries BEGIN SELECT RAISE(IGNORE); END`)
		p.sync()
		p.titlesOf(1).isUntracked("out of date")
		p.settle()
		d.Exec(t, `DROP TRIGGER quiet`, `CREATE TRIGGER quiet AFTER UPDATE ON entries BEGIN SELECT RAISE(IGNORE); END`) // the newest runs first
		p.sync()
		ann := p.titlesOf(1).is("a b")
		p.write(`UPDATE entries SET title = 'x' WHERE id = 10`)
		ann.is("x b")
	}, sqlite)
}

func TestAnUpdateOfIgnoredColumnsOutdatesNothing(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		p := start(t, d, watch(sqllog.Table{Name: "users", By: []string{"id"}, Ignore: []string{"seen"}}))
		all := p.query(`SELECT name FROM users ORDER BY id`).is("ann bob")
		ann := p.query(`SELECT name FROM users WHERE id = 1`).is("ann")
		seen := p.query(`SELECT sum(seen) FROM users`).is("0")
		p.write(`UPDATE users SET seen = 1`, `UPDATE users SET seen = 2, name = name`)
		seen.hits()
		all.hits()
		ann.hits()
		for _, name := range []string{"Ann", "Ann ", ""} { // equal to the last under MySQL's collations, and NULL
			p.write(`UPDATE users SET seen = seen + 1, name = nullif('` + name + `', '') WHERE id = 1`)
			ann.is(name)
			all.is(name + " bob")
		}

		// A column that the trigger has not heard of is not ignored.
		d.Exec(t, `ALTER TABLE users ADD COLUMN age integer`)
		age := p.query(`SELECT age FROM users WHERE id = 2`)
		age.fetch()
		p.write(`UPDATE users SET age = 40, seen = 9`)
		require.Equal(t, "40", age.fetch().value)
		age.isUntracked("Install")
		ann.is("")
		p.settle()
		age.is("40")
		p.write(`UPDATE users SET age = 41, seen = 10`)
		age.is("41")
	})
}

func TestIgnoreSeesAChangeOfSpelling(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		d.Exec(t, `CREATE TABLE prices (amount numeric, doc json, seen integer)`, `INSERT INTO prices VALUES (1.0, '{}', 0)`)
		p := start(t, d, watch(sqllog.Table{Name: "prices", Ignore: []string{"seen"}}))
		price := p.query(`SELECT amount || doc::text FROM prices`).is("1.0{}")
		p.write(`UPDATE prices SET seen = 1`)
		price.hits()
		p.write(`UPDATE prices SET amount = 1.00`)
		price.is("1.00{}")
		p.write(`UPDATE prices SET doc = '{ }'`)
		price.is("1.00{ }")
	}, pg)
}

func TestPartitionsAndChildrenBelongToTheirTable(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		d.Exec(t, `CREATE SCHEMA parts`,
			`CREATE TABLE events (day integer, id integer, note text, PRIMARY KEY (day, id)) PARTITION BY RANGE (day)`,
			`CREATE TABLE early PARTITION OF events FOR VALUES FROM (0) TO (10)`,
			`CREATE TABLE parts.late PARTITION OF events FOR VALUES FROM (10) TO (20)`,
			`CREATE TABLE animals (id integer)`, `CREATE TABLE dogs (breed text) INHERITS (animals)`)
		p := start(t, d, watch(sqllog.Table{Name: "events", By: []string{"day", "id"}}, sqllog.Table{Name: "animals"}))
		one := p.query(`SELECT day FROM events WHERE id = 1`).is("")
		late := p.query(`SELECT count(*) FROM parts.late`).is("0")
		p.write(`INSERT INTO early VALUES (1, 1)`)
		one.is("1")
		p.write(`UPDATE events SET day = 11`)
		one.is("11")
		late.is("1")
		p.write(`TRUNCATE parts.late`)
		one.is("")

		animals := p.query(`SELECT count(*) FROM animals`).is("0")
		p.write(`INSERT INTO dogs VALUES (1)`)
		animals.is("1")

		// A new partition needs no Install.
		d.Exec(t, `CREATE TABLE later (note text, id integer NOT NULL, day integer NOT NULL)`, `INSERT INTO later VALUES ('', 1, 21)`,
			`ALTER TABLE events ATTACH PARTITION later FOR VALUES FROM (20) TO (30)`)
		one.becomes("21")
		one.is("21")
		p.write(`UPDATE later SET day = 22`)
		one.is("22")
		d.Exec(t, `TRUNCATE later`)
		one.becomes("")
		p.write(`INSERT INTO events VALUES (23, 1)`)
		one.is("23")
		d.Exec(t, `ALTER TABLE events DETACH PARTITION later`)
		one.becomes("")
	}, pg)
}

func TestEveryRoleThatMayWriteStillCan(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		ann := p.titlesOf(1).is("a b")
		name, dsn := d.NewUser(t)
		grant(t, d, name, "SELECT, UPDATE", "entries")
		_, err := openPlain(t, d, dsn).Exec(`UPDATE entries SET title = 'x' WHERE id = 10`)
		require.NoError(t, err)
		p.sync()
		ann.is("x b")

		if d.IsPostgres() { // as logical replication and pg_restore write
			require.NoError(t, begin(t, d.Admin(t), `SET LOCAL session_replication_role = replica`, `DELETE FROM entries`).Commit())
			p.sync()
			ann.is("")
		}
	}, pg, mariaDB, mySQL)
}

func TestTriggersLeaveAWritesResultAlone(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		increment := map[bool]string{true: " AUTO_INCREMENT"}[d.IsMySQL()]
		d.Exec(t, `CREATE TABLE items (id integer PRIMARY KEY`+increment+`, n integer)`, `INSERT INTO items VALUES (41, 0)`)
		p := start(t, d, watch(sqllog.Table{Name: "items", By: []string{"id", "n"}}))
		next := p.query(`SELECT n FROM items WHERE id = 42`).is("")
		result, err := p.app.Exec(`INSERT INTO items (n) VALUES (?)`, 7)
		require.NoError(t, err)
		id, _ := result.LastInsertId()
		rows, _ := result.RowsAffected()
		require.Equal(t, []int64{42, 1}, []int64{id, rows})
		p.sync()
		next.is("7")
	}, mariaDB, mySQL, sqlite)
}

func TestTouchTxCommitsAndRollsBackWithItsTransaction(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		scopes := []gencache.Scope{"", "it's \x00\xff\\ \"{}\",", "gencache's"}
		var reads []*read
		for _, scope := range scopes {
			reads = append(reads, p.loader(string(scope), func(ctx context.Context) (string, error) {
				gencache.DependOn(ctx, scope)
				return "", nil
			}).is(""))
		}
		for n := range 1500 {
			scopes = append(scopes, gencache.Scope(fmt.Sprint(n)))
		}
		for _, commit := range []bool{false, true} {
			tx := begin(t, p.app)
			require.NoError(t, p.log.TouchTx(t.Context(), tx))
			require.NoError(t, p.log.TouchTx(t.Context(), tx, scopes...))
			require.ErrorIs(t, p.log.TouchTx(t.Context(), tx, gencache.Scope(strings.Repeat("x", 65<<10))), gencache.ErrInvalidKey)
			p.sync()
			reads[0].hits()
			require.NoError(t, map[bool]func() error{true: tx.Commit, false: tx.Rollback}[commit]())
			p.sync()
			for _, r := range reads {
				require.Equal(t, commit, r.fetch().loaded, "%q", r.name)
			}
		}
	}, databases.All...)
}
