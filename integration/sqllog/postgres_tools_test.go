package sqllog_test

import (
	"database/sql"
	"path/filepath"
	"testing"
	"testing/fstest"
	"time"

	"github.com/go-testfixtures/testfixtures/v3"
	"github.com/stretchr/testify/require"
	"xorm.io/xorm"

	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/sqllog"
)

// These tests run what users run beside the log.

func TestPostgresLogWorksThroughLibPQ(t *testing.T) {
	d := newPostgres(t)
	createReader(t, d)
	db, err := sql.Open("postgres", d.DSN)
	require.NoError(t, err)
	defer db.Close()
	log, err := sqllog.New(db, sqllog.Postgres, watch(users, entries))
	require.NoError(t, err)
	require.ErrorContains(t, log.Check(t.Context()), "call Install")
	require.NoError(t, log.Install(t.Context()))

	p := follow(t, d, log)
	ann := p.titlesOf(1).is("a b")
	p.write(`DELETE FROM entries WHERE id = 10`)
	ann.is("b")
	at := headOf(t, log)
	tx := begin(t, db)
	require.NoError(t, log.TouchTx(t.Context(), tx, "a b", ""))
	require.NoError(t, tx.Commit())
	scopes, _ := scopesAfter(t, log, at)
	require.Len(t, scopes, 2)

	d.Exec(t, `DROP SCHEMA gencache_public CASCADE`)
	require.ErrorContains(t, p.store.Sync(t.Context()), "call Install")
}

func TestPostgresSchemaCanBeReadByXorm(t *testing.T) {
	d := newPostgres(t)
	postgresExec(t, d.Admin(t), `REVOKE CREATE ON DATABASE `+d.Name+` FROM `+d.Name) // so that xorm meets the log's tables
	installPostgresVersion1(t, d)
	installOnPostgres(t, d.DB, pinnedTables)
	engine, err := xorm.NewEngine("postgres", d.DSN)
	require.NoError(t, err)
	defer engine.Close()
	tables, err := engine.DBMetas()
	require.NoError(t, err)
	require.Len(t, tables, 7)
}

func TestPostgresFixturesAreSeenAndCachingGoesOn(t *testing.T) {
	p := startReader(t, newPostgres(t))
	name := p.query(`SELECT name FROM users WHERE id = 1`).is("ann")
	loader, err := testfixtures.New(testfixtures.Database(p.d.Admin(t)), testfixtures.Dialect("postgres"),
		testfixtures.DangerousSkipTestDatabaseCheck(),
		testfixtures.FS(fstest.MapFS{"users.yml": {Data: []byte("- {id: 1, name: fixed}")}}), testfixtures.Files("users.yml"))
	require.NoError(t, err)
	require.NoError(t, loader.Load())
	p.sync()
	require.Equal(t, "fixed", name.fetch().value)
	require.Eventually(t, func() bool { return !name.fetch().loaded }, patience, 50*time.Millisecond)

	// Other loaders write in the replica role, in which a trigger that is merely enabled does not fire.
	postgresExec(t, p.d.Admin(t), `SET LOCAL session_replication_role = replica; UPDATE users SET name = 'amy'`)
	require.Equal(t, "amy", name.fetch().value)
}

func TestPostgresDumpsRestoreIntoAnotherDatabase(t *testing.T) {
	source := startReader(t, newPostgres(t))
	source.write(`DELETE FROM entries WHERE id = 10`)
	for _, part := range []string{"--exclude-schema=none", "--schema=public"} {
		dump := filepath.Join(t.TempDir(), "dump")
		databases.Run(t, "pg_dump", "--format=custom", part, "--file="+dump, "--dbname="+source.d.DSN)
		d := databases.New(t, pg)
		if part == "--schema=public" { // such a dump creates the schema
			postgresExec(t, d.Admin(t), `DROP SCHEMA public`)
		}
		databases.Run(t, "pg_restore", "--exit-on-error", "--no-owner", "--no-acl", "--dbname="+d.DSN, dump)

		d.Exec(t, `UPDATE entries SET title = 'x'`)
		p := start(t, d, watch(users, entries))
		require.NotEqual(t, headOf(t, source.log).Epoch, headOf(t, p.log).Epoch)
		ann := p.titlesOf(1).is("x")
		p.write(`UPDATE entries SET title = 'y'`)
		ann.is("y")
	}
}

func TestPostgresRestoreOfTheHomeAloneReachesVersionedEntries(t *testing.T) {
	p := startReader(t, newPostgres(t))
	dump := filepath.Join(t.TempDir(), "dump")
	databases.Run(t, "pg_dump", "--format=custom", "--schema=public", "--file="+dump, "--dbname="+p.d.DSN)
	p.write(`UPDATE users SET name = 'amy' WHERE id = 1`)
	name := p.versioned(`SELECT name FROM users WHERE id = 1`).is("amy")
	databases.Run(t, "pg_restore", "--exit-on-error", "--clean", "--schema=public", "--dbname="+p.d.DSN, dump)
	name.becomes("ann") // with no tracked read, so that only a check can notice
}

func TestPostgresRestoreSucceedsBesideAProcessThatKeepsWritingTheLog(t *testing.T) {
	p := startReader(t, newPostgres(t))
	dump := filepath.Join(t.TempDir(), "dump")
	databases.Run(t, "pg_dump", "--format=custom", "--file="+dump, "--dbname="+p.d.DSN)
	p.write(`DELETE FROM entries`)
	ann := p.titlesOf(1).is("")
	p.d.Exec(t, `DROP SCHEMA gencache_public CASCADE; DROP TABLE users, entries, notes`,
		`DO $$ DECLARE f regproc; BEGIN FOR f IN SELECT oid FROM pg_proc WHERE proname LIKE 'gencache%' LOOP EXECUTE 'DROP FUNCTION ' || f; END LOOP; END $$`)
	for _, section := range []string{"pre-data", "data", "post-data"} {
		databases.Run(t, "pg_restore", "--exit-on-error", "--section="+section, "--dbname="+p.d.DSN, dump)
		require.Eventually(t, func() bool { return p.store.Touch(t.Context(), "anything") == nil }, patience, 20*time.Millisecond)
	}
	p.sync()
	ann.is("a b")
	p.write(`DELETE FROM entries WHERE id = 10`)
	ann.is("b")
}

func TestPostgresLogicalReplicationGoesOnAndIsSeen(t *testing.T) {
	t.Parallel()
	server := databases.Start(t, pg, "-c", "wal_level=logical")
	source, subscriber := server.NewDatabase(t), server.NewDatabase(t)
	createReader(t, source)
	createReader(t, subscriber)
	postgresExec(t, source.Admin(t), `ALTER ROLE `+source.Name+` REPLICATION`, `CREATE PUBLICATION everything FOR ALL TABLES`,
		`SELECT pg_create_logical_replication_slot('slot', 'pgoutput')`)
	postgresExec(t, subscriber.Admin(t), `CREATE SUBSCRIPTION everything CONNECTION '`+source.DSN+`' PUBLICATION everything
		WITH (create_slot = false, slot_name = slot, copy_data = false)`)

	p := start(t, source, watch(users, entries))
	require.NoError(t, p.store.Touch(t.Context(), "anything"))
	p.write(`DELETE FROM entries WHERE id = 10`)
	require.Eventually(t, func() bool { return postgresValue(t, subscriber.DB, `SELECT count(*) FROM entries`) == "2" }, patience, 20*time.Millisecond)
	postgresExec(t, subscriber.Admin(t), `ALTER SUBSCRIPTION everything REFRESH PUBLICATION`)

	// The subscriber can have a log of its own.
	copied := start(t, subscriber, watch(users, entries))
	ann, bob := copied.titlesOf(1).is("b"), copied.titlesOf(2).is("c")
	p.write(`UPDATE entries SET title = 'x' WHERE id = 11`)
	ann.becomes("x")
	bob.hits()
}
