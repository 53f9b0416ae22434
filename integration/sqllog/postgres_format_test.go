package sqllog_test

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/integration/databases"
)

func TestPostgresFormatOfTablesAndTriggers(t *testing.T) {
	d := newPostgres(t)
	createPinnedTables(t, d)
	script, err := newLog(t, d, pinnedTables).Script(t.Context())
	require.NoError(t, err)
	require.Equal(t, pinned(t, d, "-v2.sql"), script)
}

// reportPostgresWrites runs the statements that a golden file lists, and returns each above what it touched.
func reportPostgresWrites(golden string, run func(statement string) []string) string {
	var report strings.Builder
	for statement := range strings.Lines(golden) {
		if strings.HasPrefix(statement, "\t") {
			continue
		}
		report.WriteString(statement)
		for _, line := range run(statement) {
			fmt.Fprintf(&report, "\t%s\n", line)
		}
	}
	return report.String()
}

func requirePostgresRecordsArePinned(t *testing.T, d *databases.Database) {
	golden := pinned(t, d, "-records-v2.txt")
	require.Equal(t, golden, reportPostgresWrites(golden, func(statement string) []string { return postgresRecords(t, d, statement) }))
}

func TestPostgresFormatOfRecords(t *testing.T) {
	d := newPostgres(t)
	createPinnedTables(t, d)
	d.Shell(t, pinned(t, d, "-v2.sql"))
	require.NoError(t, newLog(t, d, pinnedTables).Check(t.Context()))
	requirePostgresRecordsArePinned(t, d)
}

// These are statements of a process of version 1.
const (
	postgresVersion1Read    = `SELECT lost FROM gencache_advance(decode('', 'hex'), 0, NULL, 0)`
	postgresVersion1Version = `SELECT coalesce(max(version), 0) FROM gencache_version`
	postgresVersion1TouchTx = `INSERT INTO "public"."gencache_outbox" (scopes) VALUES ($1::text::bytea[])`
)

// installPostgresVersion1 makes the pinned tables, with a log of version 1 that has begun an epoch.
func installPostgresVersion1(t *testing.T, d *databases.Database) {
	createPinnedTables(t, d)
	d.Shell(t, pinned(t, d, "-v1.sql"))
	d.Exec(t, `SELECT gencache_advance('', 0, 0, 42)`)
}

func TestPostgresVersion1IsMigratedWhileItsProcessesRun(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*testing.T, *databases.Database){
		"by Install":    func(*testing.T, *databases.Database) {},
		"by the script": func(t *testing.T, d *databases.Database) { d.Shell(t, pinned(t, d, "-v2.sql")) },
		"within the home": func(t *testing.T, d *databases.Database) {
			postgresExec(t, d.Admin(t), `REVOKE CREATE ON DATABASE `+d.Name+` FROM `+d.Name)
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := newPostgres(t)
			installPostgresVersion1(t, d)
			role, dsn := d.NewUser(t)
			d.Exec(t, `GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO `+role, `GRANT USAGE ON gencache_checks TO `+role)
			old := takeConn(t, openPlain(t, d, dsn))
			require.Equal(t, "false", postgresValue(t, old, postgresVersion1Read))
			touch := func() {
				_, err := old.ExecContext(t.Context(), postgresVersion1TouchTx, `{"\\x6f6c64"}`)
				require.NoError(t, err)
			}
			touch()
			require.ErrorContains(t, newLog(t, d, pinnedTables).Check(t.Context()), "call Install")

			prepare(t, d)
			installOnPostgres(t, d.DB, pinnedTables)
			_, err := old.ExecContext(t.Context(), postgresVersion1Read)
			require.Error(t, err, "an old process can still read the log, and would go on serving its values")
			require.Equal(t, "2", postgresValue(t, old, postgresVersion1Version))
			require.Equal(t, "0", postgresValue(t, d.DB, `SELECT count(*) FROM pg_proc WHERE proname ~ '^gencache_[0-9a-f]{12}$'`))

			// The old role runs the new build with no new grant, and gets the old build's touches.
			p := follow(t, d, installOnPostgres(t, openPlain(t, d, dsn), pinnedTables))
			teams := p.query(`SELECT count(*) FROM teams`).is("0")
			p.write(`INSERT INTO teams VALUES (9)`)
			teams.is("1")
			at := headOf(t, p.log)
			touch()
			scopes, _ := scopesAfter(t, p.log, at)
			require.Equal(t, []gencache.Scope{"old"}, scopes)

			// The way back.
			require.NoError(t, newLog(t, d, pinnedTables).Uninstall(t.Context()))
			require.Empty(t, installed(t, d))
			d.Shell(t, pinned(t, d, "-v1.sql"))
			require.Equal(t, "1", postgresValue(t, d.DB, postgresVersion1Version))
		})
	}
}

func TestPostgresMigratedTriggersWriteWhatNewOnesDo(t *testing.T) {
	d := newPostgres(t)
	installPostgresVersion1(t, d)
	installOnPostgres(t, d.DB, pinnedTables)
	requirePostgresRecordsArePinned(t, d)
}

// The tests of the migration start from the golden script, so it has to be the real version 1.
func TestPostgresVersion1ScriptWritesItsPinnedScopes(t *testing.T) {
	d := newPostgres(t)
	installPostgresVersion1(t, d)
	golden := pinned(t, d, "-scopes-v1.txt")
	require.Equal(t, golden, reportPostgresWrites(golden, func(statement string) []string {
		d.Exec(t, `TRUNCATE gencache_outbox`, statement)
		lines := postgresValue(t, d.DB, `SELECT string_agg(DISTINCT convert_from(scope, 'UTF8'), '|') FROM gencache_outbox, unnest(scopes) scope`)
		return slices.Sorted(strings.FieldsFuncSeq(lines, func(r rune) bool { return r == '|' }))
	}))
}

func TestPostgresWritersGoOnThroughTheMigration(t *testing.T) {
	d := newPostgres(t)
	installPostgresVersion1(t, d)
	ctx, stop := context.WithCancel(t.Context())
	failed := make(chan error, 1)
	go func() {
		var err error
		for id := 0; err == nil && ctx.Err() == nil; id++ {
			err = writeAsPostgresVersion1(d.DB, id)
		}
		failed <- err
	}()
	installOnPostgres(t, d.Open(t), pinnedTables)
	stop()
	require.NoError(t, <-failed)
}

func writeAsPostgresVersion1(db *sql.DB, id int) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after Commit
	if _, err := tx.Exec(postgresVersion1TouchTx, `{"\\x6f6c64"}`); err != nil {
		return err
	}
	if _, err := tx.Exec(`WITH team AS (INSERT INTO teams VALUES ($1) RETURNING id) INSERT INTO people SELECT id, id FROM team`, id); err != nil {
		return err
	}
	return tx.Commit()
}
