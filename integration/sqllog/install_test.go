package sqllog_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/sqllog"
)

// installed lists the log's triggers and tables, each with something that changes when it is made again.
func installed(t *testing.T, d *databases.Database) string {
	t.Helper()
	list, err := scanAll(d.DB.Query(forEngine(d,
		`SELECT concat(tgname, xmin) FROM pg_trigger WHERE tgname LIKE 'gencache%'
			UNION ALL SELECT concat(proname, xmin) FROM pg_proc WHERE proname LIKE 'gencache%'
			UNION ALL SELECT concat(relname, oid) FROM pg_class WHERE relname LIKE 'gencache%' ORDER BY 1`,
		`SELECT CONCAT(trigger_name, created) FROM information_schema.triggers WHERE trigger_schema = DATABASE()
			UNION ALL SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name LIKE 'gencache%' ORDER BY 1`,
		`SELECT name || schema_version FROM sqlite_schema, pragma_schema_version WHERE name LIKE 'gencache%' ORDER BY 1`)))
	require.NoError(t, err)
	return list
}

func TestManyProcessesInstallAtOnce(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		var wg sync.WaitGroup
		for i := range 6 {
			o := watch(users, entries)
			if i%2 == 1 { // another build
				o = watch(sqllog.Table{Name: "entries", By: []string{"title"}}, users)
			}
			log := newLog(t, d, o)
			wg.Go(func() { assert.NoError(t, log.Install(t.Context())) })
		}
		wg.Wait()
		log := newLog(t, d, watch(users, sqllog.Table{Name: "entries", By: []string{"id", "user_id", "title"}}))
		require.NoError(t, log.Check(t.Context()))
	}, databases.All...)
}

// beforeTriggers is a tracer that calls a function before each statement that creates a table's triggers.
type beforeTriggers func()

func (f beforeTriggers) TraceQueryStart(ctx context.Context, _ *pgx.Conn, query pgx.TraceQueryStartData) context.Context {
	if strings.Contains(query.SQL, "gencache_layout(") {
		f()
	}
	return ctx
}

func (beforeTriggers) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}

// On PostgreSQL a step is planned before it has the lock.
func TestInstallKeepsTheKeysThatAnotherBuildAddsMeanwhile(t *testing.T) {
	d := newPostgres(t)
	createReader(t, d)
	config, err := pgx.ParseConfig(d.DSN)
	require.NoError(t, err)
	config.Tracer = beforeTriggers(sync.OnceFunc(func() { installOnPostgres(t, d.DB, watch(entries)) }))
	db := stdlib.OpenDB(*config)
	defer db.Close()
	installOnPostgres(t, db, watch(sqllog.Table{Name: "entries", By: []string{"title"}}))

	both := newLog(t, d, watch(sqllog.Table{Name: "entries", By: []string{"id", "user_id", "title"}}))
	require.NoError(t, both.Check(t.Context()))
}

func TestInstallChangesNothingWhenNothingDiffers(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		p := startReader(t, d)
		ann := p.titlesOf(1).is("a b")
		before := installed(t, d)
		writing := begin(t, d.DB, `UPDATE entries SET title = 'x'`) // a change of the triggers would have to wait for it
		require.NoError(t, newLog(t, d, watch(entries, users)).Install(t.Context()))
		require.NoError(t, writing.Rollback())
		require.Equal(t, before, installed(t, d))
		p.sync()
		ann.hits()
	}, databases.All...)
}

func TestInstallGivesUpOnABusyTable(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		start(t, d, watch(users))
		log := newLog(t, d, watch(users, entries))
		p := follow(t, d, log)
		writing := begin(t, d.DB, `UPDATE entries SET title = 'x' WHERE id = 10`)
		failed := make(chan error, 1)
		go func() { failed <- log.Install(t.Context()) }()
		for d.Engine != sqlite && len(failed) == 0 { // other writers go on meanwhile
			d.Exec(t, `UPDATE entries SET title = 'y' WHERE id = 20`)
			time.Sleep(50 * time.Millisecond)
		}
		require.ErrorContains(t, <-failed, `table "entries": the table stayed busy`)
		ann := p.titlesOf(1)
		ann.isUntracked("call Install")

		require.NoError(t, writing.Commit())
		p.settle()
		ann.is("x b")
	})
}

// afterFailure is a tracer that calls a function after each statement that succeeds, once one has failed.
type afterFailure struct {
	call   func()
	failed bool
}

func (*afterFailure) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	return ctx
}

func (a *afterFailure) TraceQueryEnd(_ context.Context, _ *pgx.Conn, query pgx.TraceQueryEndData) {
	switch {
	case query.Err != nil:
		a.failed = true
	case a.failed:
		a.call()
	}
}

func TestInstallSucceedsIfItsLastAttemptDoes(t *testing.T) {
	d := newPostgres(t)
	createReader(t, d)
	installOnPostgres(t, d.DB, watch(users))
	writing := begin(t, d.DB, `UPDATE entries SET title = 'x' WHERE id = 10`)
	config, err := pgx.ParseConfig(d.DSN)
	require.NoError(t, err)
	config.Tracer = &afterFailure{call: sync.OnceFunc(func() {
		assert.NoError(t, writing.Commit())
		time.Sleep(5 * time.Second) // as long as Install tries
	})}
	db := stdlib.OpenDB(*config)
	defer db.Close()
	installOnPostgres(t, db, watch(users, entries))
}

func TestBuildsWithDifferentTablesEachGetTheirTouches(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		older := start(t, d, watch(users, sqllog.Table{Name: "entries", By: []string{"id"}}))
		newer := start(t, d, watch(sqllog.Table{Name: "users", Ignore: []string{"seen"}},
			sqllog.Table{Name: "entries", By: []string{"user_id"}}, sqllog.Table{Name: "notes"}))
		before := installed(t, d)
		older.settle() // as when one of its processes restarts
		newer.settle()
		require.Equal(t, before, installed(t, d))

		write := func(statement string) {
			older.write(statement)
			newer.sync()
		}
		entry := older.query(`SELECT title FROM entries WHERE id = 10`).is("a")
		seen := older.query(`SELECT sum(seen) FROM users`).is("0")
		ann, names := newer.titlesOf(1).is("a b"), newer.query(`SELECT name FROM users ORDER BY id`).is("ann bob")
		notes := newer.query(`SELECT count(*) FROM notes`).is("0")
		write(`UPDATE entries SET title = 'x' WHERE id = 20`)
		entry.hits()
		ann.hits()
		write(`UPDATE entries SET title = 'x' WHERE id = 10`)
		entry.is("x")
		ann.is("x b")
		write(`UPDATE users SET seen = 1`)
		seen.is("2")
		names.hits()
		write(`INSERT INTO notes VALUES (1)`)
		notes.is("1")

		// A build that outlives Prune caches less, and stays right.
		require.NoError(t, newer.log.Prune(t.Context()))
		older.sync()
		entry.is("x")
		write(`UPDATE entries SET title = 'y' WHERE id = 10`)
		entry.is("y")
		ann.is("y b")
		require.ErrorContains(t, older.log.Check(t.Context()), `lack column "id"`)
		seen.is("2")
		write(`UPDATE users SET seen = 2`)
		seen.is("4")

		require.NoError(t, older.log.Prune(t.Context()))
		write(`INSERT INTO notes VALUES (2)`)
		require.Equal(t, "2", notes.fetch().value)
		notes.isUntracked("call Install")
	})
}

func TestNarrowingWaitsForItsColumnsTrigger(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		start(t, d, watch(sqllog.Table{Name: "entries"}))
		p := follow(t, d, newLog(t, d, watch(entries)))
		p.sync()
		ann := p.titlesOf(1).is("a b")
		p.write(`DELETE FROM entries WHERE id = 10`)
		ann.is("b")

		p.settle()
		ann.is("b")
		p.write(`DELETE FROM entries WHERE id = 20`)
		ann.hits()
	})
}

func TestAMigrationToolCanRunTheScript(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		var log *sqllog.Log
		for _, o := range []sqllog.Options{watch(sqllog.Table{Name: "entries"}), watch(users, entries)} {
			log = newLog(t, d, o)
			require.ErrorContains(t, log.Check(t.Context()), "call Install")
			script, err := log.Script(t.Context())
			require.NoError(t, err)
			runScript(t, d, script)
			d.Shell(t, forEngine(d, script, "DELIMITER //\n"+script, script))
			require.NoError(t, log.Check(t.Context()))
		}
		before := installed(t, d)
		p := follow(t, d, log)
		p.settle()
		require.Equal(t, before, installed(t, d))
		ann := p.titlesOf(1).is("a b")
		p.write(`DELETE FROM entries WHERE id = 10`)
		ann.is("b")
	})
}

// runScript gives the server a script whole.
func runScript(t *testing.T, d *databases.Database, script string) {
	t.Helper()
	_, err := openPlain(t, d, d.DSN+forEngine(d, "", "&multiStatements=true", "")).Exec(script)
	require.NoError(t, err)
}

func TestUninstallLeavesNothingOfAnyBuild(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		require.NoError(t, newLog(t, d, watch(users, entries)).Install(t.Context()))
		log := newLog(t, d, watch(sqllog.Table{Name: "long gone"}))
		for range 2 {
			require.NoError(t, log.Uninstall(t.Context()))
			require.Empty(t, installed(t, d))
		}
		d.Exec(t, `DELETE FROM entries`)
	})
}

func TestAMistakeInTheOptionsIsNamed(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		d.Exec(t, `CREATE TABLE prices (amount decimal(9, 2), day date)`, `CREATE VIEW names AS SELECT name FROM users`)
		mistakes := map[string][]sqllog.Table{
			`table "entrys" does not exist`:             {{Name: "entrys"}},
			`table "nowhere.entries" does not exist`:    {{Name: "nowhere.entries"}},
			`table "users; DROP TABLE notes" does not`:  {{Name: "users; DROP TABLE notes"}},
			`table "entries" has no column "userid"`:    {{Name: "entries", By: []string{"userid"}}},
			`table "users" has no column "seen_at"`:     {{Name: "users", Ignore: []string{"seen_at"}}},
			`column "amount" of table "prices" has typ`: {{Name: "prices", By: []string{"amount"}}},
			`date, which cannot name a scope`:           {{Name: "prices", By: []string{"day"}}},
			`"names" is a view`:                         {{Name: "names"}},
			`twice`:                                     {users, {Name: `"users"`}},
			`both By and Ignore`:                        {{Name: "users", By: []string{"seen"}, Ignore: []string{"SEEN"}}},
		}
		if d.IsMySQL() {
			d.Exec(t, `CREATE TABLE old (id integer) ENGINE = MyISAM`)
			mistakes["only InnoDB"] = []sqllog.Table{{Name: "old"}}
		}
		for message, tables := range mistakes {
			log := newLog(t, d, watch(tables...))
			require.ErrorContains(t, log.Install(t.Context()), message)
			require.ErrorContains(t, log.Check(t.Context()), message)
			_, err := log.Script(t.Context())
			require.ErrorContains(t, err, message)
		}
		require.Empty(t, installed(t, d))
	})
}

func TestAMissingPrivilegeIsNamed(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		name, dsn := d.NewUser(t)
		grant(t, d, name, "SELECT", "entries")
		log, err := sqllog.New(openPlain(t, d, dsn), dialectOf(d), watch(entries))
		require.NoError(t, err)
		admin := func(statement string) {
			_, err := d.Admin(t).Exec(statement)
			require.NoError(t, err)
			// MySQL applies a global privilege only to new connections.
			log, err = sqllog.New(openPlain(t, d, dsn), dialectOf(d), watch(entries))
			require.NoError(t, err)
		}
		if d.IsMySQL() {
			require.ErrorContains(t, log.Install(t.Context()), "the PROCESS privilege")
			admin(`GRANT PROCESS ON *.* TO ` + name)
		} else {
			// These are the defaults from PostgreSQL 15.
			admin(`REVOKE CREATE ON SCHEMA public FROM PUBLIC`)
			admin(`GRANT CREATE ON SCHEMA public TO pg_database_owner`)
		}
		require.ErrorContains(t, log.Install(t.Context()), "the CREATE privilege")

		owner := newLog(t, d, sqllog.Options{})
		require.NoError(t, owner.Install(t.Context()))
		require.ErrorContains(t, log.Check(t.Context()), "SELECT, INSERT, UPDATE and DELETE privileges")
		grant(t, d, name, "SELECT, INSERT, UPDATE, DELETE", "*")
		if d.IsPostgres() {
			admin(`GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA gencache_public TO ` + name)
			require.ErrorContains(t, log.Check(t.Context()), "UPDATE on the sequences")
			admin(`GRANT UPDATE ON ALL SEQUENCES IN SCHEMA gencache_public TO ` + name)
			admin(`GRANT CREATE ON SCHEMA public TO ` + name)
		} else {
			admin(`GRANT EXECUTE ON ` + d.Name + `.* TO ` + name)
		}
		require.ErrorContains(t, log.Install(t.Context()), "the TRIGGER privilege")

		// With what the errors name, a role can follow a log that the tables' owner has installed.
		require.NoError(t, newLog(t, d, watch(entries)).Install(t.Context()))
		if d.IsMySQL() {
			require.ErrorContains(t, log.Check(t.Context()), "TRIGGER privilege")
			admin(`GRANT TRIGGER ON ` + d.Name + `.entries TO ` + name)
		}
		require.NoError(t, log.Install(t.Context()))
		p := follow(t, d, log)
		p.sync()
		ann := p.titlesOf(1).is("a b")
		p.write(`DELETE FROM entries WHERE id = 10`)
		ann.is("b")
		d.Exec(t, `TRUNCATE entries`)
		ann.becomes("")
	}, pg, mariaDB, mySQL)
}

func TestOnlyATablesOwnerCanUseItsTriggerFunction(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		d.Exec(t, `CREATE TABLE events (day integer) PARTITION BY LIST (day)`)
		log, err := sqllog.New(d.Admin(t), sqllog.Postgres, watch(sqllog.Table{Name: "events"}))
		require.NoError(t, err)
		require.NoError(t, log.Install(t.Context()))
		d.Exec(t, `CREATE TABLE first PARTITION OF events FOR VALUES IN (1)`, `INSERT INTO events VALUES (1)`)

		other, _ := d.NewUser(t)
		may, err := scanAll(d.DB.Query(`SELECT has_function_privilege($1, oid, 'EXECUTE') FROM pg_proc WHERE prosecdef AND proname LIKE 'gencache%'`, other))
		require.NoError(t, err)
		require.Equal(t, "false", may)
	}, pg)
}

func TestOneConnectionIsEnoughForTheLog(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		createReader(t, d)
		db := d.Open(t)
		db.SetMaxOpenConns(1)
		log, err := sqllog.New(db, dialectOf(d), watch(entries))
		require.NoError(t, err)
		p := follow(t, d, log)
		p.settle()
		ann := p.titlesOf(1).is("a b")
		p.write(`DELETE FROM entries WHERE id = 10`)
		ann.is("b")
	})
}

func TestTheWrongDialectIsAnError(t *testing.T) {
	each(t, func(t *testing.T, d *databases.Database) {
		log, err := sqllog.New(d.DB, forEngine(d, sqllog.SQLite, sqllog.Postgres, sqllog.MySQL), sqllog.Options{})
		require.NoError(t, err)
		require.ErrorContains(t, log.Install(t.Context()), "Dialect")
	})
}
