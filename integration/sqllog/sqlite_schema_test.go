package sqllog_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/sqllog"
)

// agrees checks that the cache gives the database's own answer, whether or not it stores it.
func (f *sqliteFile) agrees(reads ...*read) {
	f.t.Helper()
	for _, r := range reads {
		want, err := scanAll(f.DB.Query(r.name))
		if err != nil {
			_, err := r.cache.Fetch(f.t.Context(), r.key, r.load)
			require.Error(f.t, err, r.name)
			continue
		}
		require.Equal(f.t, want, r.fetch().value, r.name)
	}
}

func TestSQLiteMigrationsWorkWithTheTriggersInPlace(t *testing.T) {
	migrations := map[string][]string{
		"add a column":  {`ALTER TABLE notes ADD COLUMN extra text DEFAULT 'x'`, `UPDATE notes SET extra = 'y'`},
		"drop a column": {`ALTER TABLE notes DROP COLUMN body`, `UPDATE notes SET seen = 5`},
		"drop a key":    {`DROP INDEX notes_owner`, `ALTER TABLE notes DROP COLUMN owner`},
		"drop a unique column": {
			`DROP INDEX notes_slug`, `ALTER TABLE notes DROP COLUMN slug`},
		"rename columns, and then drop them": {
			`ALTER TABLE notes RENAME owner TO a`, `ALTER TABLE notes RENAME slug TO b`, `ALTER TABLE notes RENAME body TO c`,
			`DROP INDEX notes_owner`, `DROP INDEX notes_slug`,
			`ALTER TABLE notes DROP a`, `ALTER TABLE notes DROP b`, `ALTER TABLE notes DROP c`},
		"rename the primary key": {`ALTER TABLE notes RENAME id TO note_id`, `ALTER TABLE notes RENAME note_id TO id`},
		"swap two names": {
			`ALTER TABLE notes RENAME body TO spare`, `ALTER TABLE notes RENAME seen TO body`, `ALTER TABLE notes RENAME spare TO seen`,
			`UPDATE notes SET body = 7`},
		"retype a key": {
			`ALTER TABLE notes RENAME owner TO spare`, `ALTER TABLE notes ADD COLUMN owner text`, `UPDATE notes SET owner = spare`,
			`DROP INDEX notes_owner`, `ALTER TABLE notes DROP COLUMN spare`, `UPDATE notes SET owner = 1`},
		"add a unique index": {
			`CREATE UNIQUE INDEX notes_body ON notes (body)`, `REPLACE INTO notes VALUES (9, 9, 'z', 'two', 0)`},
		"rename the table and back": {`ALTER TABLE notes RENAME TO memos`, `UPDATE memos SET body = 'moved'`, `ALTER TABLE memos RENAME TO notes`},
		"copy to a new table": {
			`CREATE TABLE fresh (id integer PRIMARY KEY, seen integer, body text, owner integer)`,
			`INSERT INTO fresh SELECT id, seen, upper(body), owner FROM notes`, `DROP TABLE notes`, `ALTER TABLE fresh RENAME TO notes`},
		"copy from the old table": {
			`ALTER TABLE notes RENAME TO archive`, `CREATE TABLE notes (id integer PRIMARY KEY, owner integer, body text UNIQUE, seen integer)`,
			`INSERT INTO notes SELECT id, owner, upper(body), seen FROM archive`},
	}
	for name, migration := range migrations {
		for _, through := range []string{"the pool", "the shell"} {
			t.Run(name+" through "+through, func(t *testing.T) {
				t.Parallel()
				f := newSQLiteFile(t, "sqlite3")
				p := f.startNotes()
				reads := []*read{
					p.query(`SELECT body FROM notes WHERE owner = 1 ORDER BY id`).is("one two"),
					p.query(`SELECT seen FROM notes WHERE id = 1`).is("0"),
					p.query(`SELECT extra FROM notes WHERE id = 1`),
				}
				for _, statement := range migration {
					if through == "the shell" {
						f.Shell(t, statement+";")
					} else {
						_, err := p.app.Exec(statement)
						require.NoError(t, err, statement)
					}
					f.agrees(reads...)
				}
				write := func(seen string) {
					for _, statement := range []string{
						`INSERT INTO notes (id, seen) VALUES (50, 0)`, `UPDATE notes SET seen = ` + seen, `DELETE FROM notes WHERE id = 50`,
					} {
						f.Exec(t, statement)
						f.agrees(reads...)
					}
				}
				write("8")
				require.NoError(t, p.log.Install(t.Context()))
				require.NoError(t, p.log.Check(t.Context()))
				write("9")
				reads[1].is("9")
				require.Equal(t, "notes", f.answer(`SELECT DISTINCT tbl_name FROM sqlite_schema WHERE type = 'trigger' AND name LIKE 'gencache_v2%'`))
			})
		}
	}
}

func TestSQLiteGoesOnCachingTheColumnsThatAMigrationLeftAlone(t *testing.T) {
	eachSQLiteDriver(t, func(t *testing.T, f *sqliteFile) {
		p := f.startNotes()
		p.write(`ALTER TABLE notes DROP COLUMN seen`)
		p.write(`ALTER TABLE notes ADD COLUMN stars integer`)
		ann := p.bodiesOf(1).is("one two")
		f.Exec(t, `UPDATE notes SET body = 'x' WHERE id = 3`, `UPDATE notes SET stars = 1`)
		ann.hits()
		stars := p.query(`SELECT stars FROM notes WHERE id = 1`)
		stars.isUntracked("Install")
		p.settle()
		stars.is("1")
	})
}

func TestSQLiteLeavesNothingBehindATableThatIsGone(t *testing.T) {
	eachSQLiteDriver(t, func(t *testing.T, f *sqliteFile) {
		f.startNotes()
		f.Exec(t, `DROP TABLE notes`)
		log := f.newLog(sqllog.Options{})
		require.NoError(t, log.Install(t.Context()))
		require.Empty(t, f.answer(`SELECT name FROM sqlite_schema WHERE name LIKE 'gencache_v2%'`))
		f.startNotes()
		require.NoError(t, log.Uninstall(t.Context()))
		require.Empty(t, f.answer(`SELECT name FROM sqlite_schema WHERE name LIKE 'gencache%'`))
	})
}

func TestSQLiteLosesNoEntryToWorkOnUnwatchedTables(t *testing.T) {
	eachSQLiteDriver(t, func(t *testing.T, f *sqliteFile) {
		p := f.startNotes()
		tracked := p.bodiesOf(1).is("one two")
		versioned := p.versioned(`SELECT body FROM notes WHERE id = 1`).is("one")
		for _, statement := range []string{
			`CREATE TABLE scratch (id integer PRIMARY KEY AUTOINCREMENT, name text UNIQUE); CREATE INDEX by_both ON scratch (id, name)`,
			`INSERT INTO scratch (name) VALUES ('a')`,
			`DELETE FROM scratch`,
			`VACUUM`,
			`ALTER TABLE scratch ADD COLUMN more text`,
			`CREATE VIEW names AS SELECT name FROM scratch; VACUUM`,
			`ANALYZE`,
			`CREATE TABLE staging (n integer)`,
			`ALTER TABLE staging RENAME TO staged`,
			`DROP TABLE staged`,
			`VACUUM`,
			`PRAGMA wal_checkpoint(TRUNCATE)`,
		} {
			t.Log(statement)
			f.Exec(t, statement)
			tracked.hits()
			p.settle()
			tracked.hits()
			versioned.hits()
		}
		// A process that starts after a VACUUM leaves the others' entries alone too.
		f.Exec(t, `VACUUM`)
		f.start("notes")
		tracked.hits()
		versioned.hits()
	})
}

func TestSQLiteOutdatesAValueOnceForAChangeOfTheSchema(t *testing.T) {
	eachSQLiteDriver(t, func(t *testing.T, f *sqliteFile) {
		p := f.startNotes()
		f.Exec(t, `CREATE VIEW picked AS SELECT body FROM notes WHERE id = 1`)
		p.settle()
		picked := p.query(`SELECT body FROM picked`).is("one")
		versioned := p.versioned(`SELECT body FROM notes WHERE id = 1`).is("one")
		f.Exec(t, `CREATE INDEX notes_seen ON notes (seen)`)
		require.True(t, picked.fetch().loaded)
		picked.is("one")
		require.NoError(t, f.newLog(sqllog.Options{}).Check(t.Context())) // another process writes the touch
		picked.hits()
		versioned.hits()

		f.Exec(t, `DROP VIEW picked; CREATE VIEW picked AS SELECT body FROM notes WHERE id = 2`)
		picked.is("two")
	})
}

// The log's head is where the process last saw it, so only the schema's version shows the restore.
func TestSQLiteSeesARestoreThatTakesBackAWriteBeforeAnyCheck(t *testing.T) {
	for name, backup := range map[string]string{"backup": `.backup '%s'`, "vacuum into": `VACUUM INTO '%s';`} {
		t.Run(name, func(t *testing.T) {
			eachSQLiteDriver(t, func(t *testing.T, f *sqliteFile) {
				p := f.startNotes()
				p.bodiesOf(2).is("three four")
				file := filepath.Join(t.TempDir(), "backup.db")
				f.Shell(t, fmt.Sprintf(backup, file))
				f.Exec(t, `UPDATE notes SET body = 'lost' WHERE id = 1`)
				tracked := p.bodiesOf(1)
				versioned := p.versioned(`SELECT body FROM notes WHERE id = 1`)
				require.Equal(t, "lost two", tracked.fetch().value)
				require.Equal(t, "lost", versioned.fetch().value)
				f.Shell(t, ".restore '"+file+"'")
				tracked.is("one two")
				versioned.becomes("one")
			})
		})
	}
}

func TestSQLiteRestoreEndsTheEpochWhileNoProcessRuns(t *testing.T) {
	eachSQLiteDriver(t, func(t *testing.T, f *sqliteFile) {
		p := f.startNotes()
		before := headOf(t, p.log)
		require.NoError(t, p.store.Close())
		restore := f.Backup(t)
		restore()
		f.Exec(t, `ALTER TABLE notes ADD COLUMN stars integer`)
		scopes, after := scopesAfter(t, f.newLog(sqllog.Options{}), gencache.Position{Epoch: headOf(t, f.newLog(sqllog.Options{})).Epoch})
		require.NotEqual(t, before.Epoch, after.Epoch)
		require.Equal(t, []gencache.Scope{"gencache:all"}, scopes)
	})
}

func TestSQLiteSeesAChangeThatLeavesTheSchemaAsItWas(t *testing.T) {
	for name, script := range map[string]func(f *sqliteFile) string{
		"a column is dropped and added again": func(*sqliteFile) string {
			return `ALTER TABLE notes DROP COLUMN seen; ALTER TABLE notes ADD COLUMN seen integer`
		},
		"a fixture loader takes the triggers away and puts them back": func(f *sqliteFile) string {
			const triggers = ` FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = 'notes'`
			return f.answer(`SELECT 'DROP TRIGGER ' || name || ';'`+triggers) + `UPDATE notes SET seen = NULL;` + f.answer(`SELECT sql || ';'`+triggers)
		},
		"a clean-up empties every table": func(f *sqliteFile) string {
			return f.answer(`SELECT 'DELETE FROM ' || name || ';' FROM sqlite_schema WHERE type = 'table' ORDER BY name DESC`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachSQLiteDriver(t, func(t *testing.T, f *sqliteFile) {
				p := f.startNotes()
				seen := p.query(`SELECT seen FROM notes WHERE id = 1`).is("0")
				f.Exec(t, "BEGIN;"+script(f)+";COMMIT")
				require.Empty(t, seen.fetch().value)
				f.Exec(t, `REPLACE INTO notes (id, seen) VALUES (1, 4)`)
				p.sync()
				seen.is("4")
			})
		})
	}
}

func TestSQLiteProcessesStayFreshWhileTheSchemaKeepsChanging(t *testing.T) {
	eachSQLiteDriver(t, func(t *testing.T, f *sqliteFile) {
		const query = `SELECT seen FROM notes WHERE id = 1`
		reads := []*read{f.startNotes().query(query), f.start("notes").query(query)}
		// SQLite refuses to create an index that is in the connection's copy of the schema, even if another connection
		// has dropped it. So the changes share one connection, as those of a migration do.
		migrator, err := f.DB.Conn(t.Context())
		require.NoError(t, err)
		defer migrator.Close()
		var churn sync.WaitGroup
		defer churn.Wait()
		done := make(chan struct{})
		churn.Go(func() {
			defer close(done)
			for i := range 30 {
				statement := []string{`CREATE TABLE scratch (n)`, `CREATE INDEX by_seen ON notes (seen)`, `VACUUM`, `DROP TABLE scratch`, `DROP INDEX by_seen`}[i%5]
				_, err := migrator.ExecContext(t.Context(), statement)
				assert.NoError(t, err, statement)
				if i%3 == 0 {
					assert.NoError(t, reads[0].store.Touch(t.Context(), "tag"))
				}
			}
		})
		for n := 1; ; n++ {
			f.Exec(t, fmt.Sprint(`UPDATE notes SET seen = `, n))
			for _, r := range reads {
				require.Equal(t, fmt.Sprint(n), r.fetch().value)
			}
			select {
			case <-done:
				reads[0].is(fmt.Sprint(n))
				reads[1].is(fmt.Sprint(n))
				return
			default:
			}
		}
	})
}

func TestSQLiteDumpLoadsIntoANewFileWithItsTriggers(t *testing.T) {
	eachSQLiteDriver(t, func(t *testing.T, f *sqliteFile) {
		f.startNotes().write(`UPDATE notes SET body = 'dumped' WHERE id = 1`)
		loaded := newSQLiteFile(t, f.driver)
		loaded.Shell(t, "SELECT 1;") // skips the test if there is no shell
		dump, err := exec.CommandContext(t.Context(), "sqlite3", f.Name, ".dump").Output()
		require.NoError(t, err)
		loaded.Shell(t, string(dump))

		log := loaded.newLog(watch(sqllog.Table{Name: "notes"}))
		require.NoError(t, log.Check(t.Context()))
		ann := loaded.follow(log, gencache.Config{}).bodiesOf(1).is("dumped two")
		loaded.Shell(t, `UPDATE notes SET body = 'loaded' WHERE id = 1;`)
		ann.is("loaded two")
	})
}
