package sqllog_test

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/internal/sql/logparts"
	"github.com/gencache/gencache/internal/validity/touch"
	"github.com/gencache/gencache/sqllog"
)

// benchmarkOnSQLite gives a benchmark two tables of 20 columns with a row each: watched, and plain, which has no triggers.
func benchmarkOnSQLite(b *testing.B, benchmark func(*testing.B, *sqliteFile, *sqllog.Log)) {
	for _, driver := range sqliteDrivers {
		b.Run(driver.name, func(b *testing.B) {
			f := newSQLiteFile(b, driver.registeredAs)
			var columns strings.Builder
			for i := range 17 {
				fmt.Fprintf(&columns, ", c%d text DEFAULT 'some text'", i)
			}
			for _, table := range []string{"plain", "watched"} {
				f.Exec(b, `CREATE TABLE `+table+` (id integer PRIMARY KEY, owner integer, n integer`+columns.String()+`)`,
					`CREATE INDEX `+table+`_owner ON `+table+` (owner)`, `INSERT INTO `+table+` (id, owner, n) VALUES (1, 1, 0)`)
			}
			log := f.newLog(watch(sqllog.Table{Name: "watched"}))
			require.NoError(b, log.Install(b.Context()))
			benchmark(b, f, log)
		})
	}
}

// BenchmarkSQLiteCheck compares a check of a quiet log with a row by its primary key.
func BenchmarkSQLiteCheck(b *testing.B) {
	benchmarkOnSQLite(b, func(b *testing.B, f *sqliteFile, log *sqllog.Log) {
		b.Run("check", func(b *testing.B) {
			journal := logparts.Of(log).Journal
			first, err := journal.Check(b.Context(), touch.Position{}, "")
			require.NoError(b, err)
			for b.Loop() {
				if _, err := journal.Check(b.Context(), first.Head, ""); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run("row", func(b *testing.B) {
			for b.Loop() {
				var owner, n int
				if err := f.DB.QueryRowContext(b.Context(), `SELECT owner, n FROM plain WHERE id = ?`, 1).Scan(&owner, &n); err != nil {
					b.Fatal(err)
				}
			}
		})
	})
}

// BenchmarkSQLiteWriter updates one row. SQLite compiles a table's triggers with each statement, so a statement that
// stays prepared pays much less for them.
func BenchmarkSQLiteWriter(b *testing.B) {
	benchmarkOnSQLite(b, func(b *testing.B, f *sqliteFile, _ *sqllog.Log) {
		for _, table := range []string{"plain", "watched"} {
			update := `UPDATE ` + table + ` SET n = n + 1 WHERE id = ?`
			prepared, err := f.DB.Prepare(update)
			require.NoError(b, err)
			defer prepared.Close()
			run := func(name string, exec func() (sql.Result, error)) {
				b.Run(table+"/"+name, func(b *testing.B) {
					for b.Loop() {
						if _, err := exec(); err != nil {
							b.Fatal(err)
						}
					}
				})
			}
			run("once", func() (sql.Result, error) { return f.DB.Exec(update, 1) })
			run("prepared", func() (sql.Result, error) { return prepared.Exec(1) })
		}
	})
}
