package sqllog_test

import (
	"database/sql"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/internal/sql/logparts"
	"github.com/gencache/gencache/internal/validity/touch"
)

// createPostgresWideTable makes a table of 20 columns and 10,000 rows, with two keys.
func createPostgresWideTable(b *testing.B, d *databases.Database, name string) {
	types := []string{
		"bigint DEFAULT 0", "text DEFAULT 'some words'", "integer DEFAULT 1", "timestamptz DEFAULT now()", "text DEFAULT repeat('long ', 40)",
		"boolean DEFAULT true", "numeric DEFAULT 1.5", "varchar(40) DEFAULT 'short'", `jsonb DEFAULT '{"a": 1}'`,
	}
	columns := "id bigserial PRIMARY KEY, team integer DEFAULT 1"
	for i := range 18 {
		columns += fmt.Sprintf(", c%d %s", i, types[i%len(types)])
	}
	d.Exec(b, `CREATE TABLE `+name+` (`+columns+`) WITH (fillfactor = 70)`, `CREATE INDEX ON `+name+` (team)`,
		`INSERT INTO `+name+` (team) SELECT n / 5000 FROM generate_series(1, 10000) n`, `ANALYZE `+name)
}

// installPostgresVersion1Trigger gives a wide table the trigger that version 1 makes for the keys id and team. It is
// the golden file's for the table teams, which has no key, with the scopes of those two added.
func installPostgresVersion1Trigger(b *testing.B, d *databases.Database, table string) {
	golden, err := os.ReadFile("testdata/postgres-v1.sql")
	require.NoError(b, err)
	statements := strings.Split(string(golden), ";\n\nCREATE ")
	function := statements[slices.IndexFunc(statements, func(s string) bool { return strings.Contains(s, "'sql:teams'") })]
	function, _, _ = strings.Cut(function, "\n\nDO ")
	for _, rows := range [][]string{{"OLD", "NEW"}, {"NEW"}, {"OLD"}} { // for an update, an insert and a delete
		var scopes string
		for _, row := range rows {
			for _, key := range []string{"id", "team"} {
				scopes += fmt.Sprintf(`, convert_to('sql:teams/%s=' || coalesce(%s.%[1]s::text, 'null'), 'UTF8')`, key, row)
			}
		}
		function = strings.Replace(function, `'sql:teams', 'UTF8')]`, `'sql:teams', 'UTF8')`+scopes+`]`, 1)
	}
	script := statements[0] + ";\nCREATE " + statements[1] + ";\nCREATE " + function +
		`CREATE TRIGGER changes AFTER INSERT OR UPDATE OR DELETE ON ` + table + ` FOR EACH ROW EXECUTE FUNCTION "public".gencache_30e751053754()`
	d.Exec(b, `CREATE SCHEMA version1`, strings.ReplaceAll(script, `"public".`, `version1.`))
}

// BenchmarkPostgresWriter reports what share of its speed one writer keeps, against no trigger and against version 1's.
func BenchmarkPostgresWriter(b *testing.B) {
	for _, c := range []struct{ name, statement string }{
		{"update", `UPDATE %s SET c0 = c0 + 1 WHERE id = 1 + $1 %% 10000`},
		{"insert", `INSERT INTO %s (c0) VALUES ($1)`},
		{"update of 100 rows", `UPDATE %s SET c0 = $1 WHERE id BETWEEN 1 AND 100`},
		{"update of 5000 rows of one team", `UPDATE %s SET c0 = $1 WHERE team = 1`},
		{"insert of 20000 rows of as many teams", `INSERT INTO %s (team, c0) SELECT generate_series(1, 20000), $1`},
	} {
		b.Run(c.name, func(b *testing.B) {
			d := databases.New(b, pg)
			d.DB.SetMaxOpenConns(1)
			var writers []func()
			for _, table := range []string{"plain", "first", "second"} {
				createPostgresWideTable(b, d, table)
				statement, n := fmt.Sprintf(c.statement, table), 0
				writers = append(writers, func() {
					n++
					if _, err := d.DB.Exec(statement, n); err != nil {
						b.Fatal(err)
					}
				})
			}
			installPostgresVersion1Trigger(b, d, "first")
			installOnPostgres(b, d.DB, watchNamed("second"))
			times := medianTimes(b, writers...)
			b.ReportMetric(times[2], "µs")
			b.ReportMetric(times[0]/times[2], "of-none")
			b.ReportMetric(times[1]/times[2], "of-version-1")
		})
	}
}

// BenchmarkPostgresCheck reports the time of a check of a quiet log, against that of a row by its primary key. A check
// is cheapest while no transaction of the whole server ends, so it is also measured after a write to an unwatched table.
func BenchmarkPostgresCheck(b *testing.B) {
	for _, driver := range []string{"pgx", "postgres"} {
		for _, c := range []struct{ name, between string }{
			{"quiet server", `SELECT 1`},
			{"other writes", `UPDATE unwatched SET n = n + 1`},
		} {
			b.Run(driver+"/"+c.name, func(b *testing.B) {
				d := databases.New(b, pg)
				createPostgresWideTable(b, d, "wide")
				d.Exec(b, `CREATE TABLE unwatched AS SELECT 0 AS n`)
				db, err := sql.Open(driver, d.DSN)
				require.NoError(b, err)
				defer db.Close()
				journal := logparts.Of(installOnPostgres(b, db, watchNamed("wide"))).Journal

				var last touch.Check
				row := make([]any, 20)
				for i := range row {
					row[i] = new(any)
				}
				between := func() { postgresExec(b, db, c.between) }
				times := medianTimes(b,
					between, func() {
						require.NoError(b, db.QueryRowContext(b.Context(), `SELECT * FROM wide WHERE id = $1`, 7).Scan(row...))
					},
					between, func() {
						last, err = journal.Check(b.Context(), last.Head, last.Cursor)
						require.NoError(b, err)
					})
				b.ReportMetric(times[3], "µs")
				b.ReportMetric(times[3]/times[1], "rows")
			})
		}
	}
}

// BenchmarkPostgresFingerprint measures a comparison of the catalog that finds no change, with 20 watched tables.
func BenchmarkPostgresFingerprint(b *testing.B) {
	for _, unwatched := range []int{0, 2500} {
		b.Run(fmt.Sprint(unwatched, " unwatched tables"), func(b *testing.B) {
			d := databases.New(b, pg)
			var names []string
			for i := range 20 + unwatched {
				names = append(names, fmt.Sprint("t", i))
				d.Exec(b, `CREATE TABLE `+names[i]+` (id integer, a integer, b integer, c integer, d integer)`)
			}
			journal := logparts.Of(installOnPostgres(b, d.DB, watchNamed(names[:20]...))).Journal
			d.Exec(b, `ANALYZE`)
			b.ReportMetric(medianTimes(b, func() {
				_, err := journal.Compare(b.Context())
				require.NoError(b, err)
			})[0], "µs")
		})
	}
}
