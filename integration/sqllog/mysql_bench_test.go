package sqllog_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/sqllog"
)

func benchmarkOnMySQL(b *testing.B, benchmark func(*testing.B, *databases.Database)) {
	for _, e := range []databases.Engine{mariaDB, mySQL} {
		b.Run(string(e), func(b *testing.B) { benchmark(b, databases.New(b, e)) })
	}
}

// createMySQLWideTable makes a table of 20 columns and one row. Its keys are id and user_id.
func createMySQLWideTable(b *testing.B, d *databases.Database, name string) {
	columns := []string{"id bigint PRIMARY KEY", "user_id bigint"}
	for i := range 6 {
		columns = append(columns, fmt.Sprintf("n%[1]d integer DEFAULT 0, s%[1]d varchar(50) DEFAULT 'some text', d%[1]d datetime DEFAULT NOW()", i))
	}
	d.Exec(b, `CREATE TABLE `+name+` (`+strings.Join(columns, ", ")+`, INDEX (user_id))`, `INSERT INTO `+name+` (id, user_id) VALUES (1, 1)`)
}

// mysqlVersion1Trigger is the trigger for updates that format version 1 has for that table, with an outbox of its own.
const mysqlVersion1Trigger = `CREATE TRIGGER version1 AFTER UPDATE ON version1 FOR EACH ROW
BEGIN
	DECLARE touched MEDIUMBLOB;
	SET @gencache_30e751053754_rows = IF(@gencache_30e751053754_at = CAST(NOW(6) AS BINARY) AND MICROSECOND(NOW(6)) > 0, @gencache_30e751053754_rows, 0),
		@gencache_30e751053754_at = CAST(NOW(6) AS BINARY);
	IF @gencache_30e751053754_rows <= 1000 THEN
		BEGIN
			DECLARE EXIT HANDLER FOR SQLEXCEPTION SET touched = 'sql:version1/*';
			IF TRUE THEN
				SET touched = IF(@gencache_30e751053754_rows = 1000, 'sql:version1/*', CONCAT_WS(x'00', 'sql:version1',
					CONCAT(CAST('sql:version1/id=' AS BINARY), COALESCE(CAST(OLD.id + 0 AS BINARY), 'null')),
					CONCAT(CAST('sql:version1/user_id=' AS BINARY), COALESCE(CAST(OLD.user_id + 0 AS BINARY), 'null')),
					CONCAT(CAST('sql:version1/id=' AS BINARY), COALESCE(CAST(NEW.id + 0 AS BINARY), 'null')),
					CONCAT(CAST('sql:version1/user_id=' AS BINARY), COALESCE(CAST(NEW.user_id + 0 AS BINARY), 'null'))));
			END IF;
		END;
		IF touched IS NOT NULL THEN
			INSERT INTO outbox1 VALUES (UUID(), TRUE, touched);
			SET @gencache_30e751053754_rows = @gencache_30e751053754_rows + 1;
		END IF;
	END IF;
END`

// BenchmarkMySQLWriter updates one row of 20 columns, and reports which share of version 1's speed the triggers keep.
func BenchmarkMySQLWriter(b *testing.B) {
	benchmarkOnMySQL(b, func(b *testing.B, d *databases.Database) {
		writer := mysqlSession(b, d)
		var updates []func()
		for _, table := range []string{"plain", "version1", "version2"} {
			createMySQLWideTable(b, d, table)
			updates = append(updates, func() { mysqlExec(b, writer, `UPDATE `+table+` SET n0 = n0 + 1 WHERE id = 1`) })
		}
		installAndRead(b, d, sqllog.Table{Name: "version2"})
		d.Exec(b, `CREATE TABLE outbox1 LIKE gencache_outbox`, mysqlVersion1Trigger)
		times := medianTimes(b, updates...)
		b.ReportMetric(times[0], "µs/plain")
		b.ReportMetric(times[1], "µs/version1")
		b.ReportMetric(times[2], "µs/version2")
		b.ReportMetric(times[1]/times[2], "kept")
	})
}

// BenchmarkMySQLCheck compares a check of a quiet log with a row by its primary key. That is read as database/sql reads
// it with an argument, and by a statement that stays prepared.
func BenchmarkMySQLCheck(b *testing.B) {
	for _, behind := range []string{"nothing", "a backup", "an import"} {
		b.Run("behind "+behind, func(b *testing.B) {
			benchmarkOnMySQL(b, func(b *testing.B, d *databases.Database) {
				createMySQLWideTable(b, d, "things")
				r := installAndRead(b, d, sqllog.Table{Name: "things"})
				d.Exec(b, `INSERT INTO things (id) SELECT n FROM `+series(900))
				writer := mysqlSession(b, d)
				switch behind {
				case "a backup":
					mysqlExec(b, mysqlSession(b, d), `START TRANSACTION WITH CONSISTENT SNAPSHOT`)
				case "an import":
					mysqlExec(b, writer, `BEGIN`)
				}
				for range 20 {
					mysqlExec(b, writer, `UPDATE things SET n0 = n0 + 1`)
					r.number()
					r.changes()
				}

				const byKey = `SELECT * FROM things WHERE id = ?`
				prepared, err := d.DB.Prepare(byKey)
				require.NoError(b, err)
				defer prepared.Close()
				row := make([]any, 20)
				for i := range row {
					row[i] = new(any)
				}
				times := medianTimes(b,
					func() {
						if _, err := r.journal.Check(b.Context(), r.at, r.cursor); err != nil {
							b.Fatal(err)
						}
					},
					func() { require.NoError(b, d.DB.QueryRowContext(b.Context(), byKey, 1).Scan(row...)) },
					func() { require.NoError(b, prepared.QueryRowContext(b.Context(), 1).Scan(row...)) })
				b.ReportMetric(times[0], "µs/check")
				b.ReportMetric(times[1], "µs/row")
				b.ReportMetric(times[2], "µs/prepared-row")
			})
		})
	}
}

// BenchmarkMySQLFingerprint compares the catalog of 20 watched tables, alone and among unwatched ones.
func BenchmarkMySQLFingerprint(b *testing.B) {
	for _, unwatched := range []int{0, 1000} {
		b.Run(fmt.Sprint(unwatched, " unwatched"), func(b *testing.B) {
			benchmarkOnMySQL(b, func(b *testing.B, d *databases.Database) {
				var tables []sqllog.Table
				for i := range 20 {
					tables = append(tables, sqllog.Table{Name: fmt.Sprint("watched", i)})
					createMySQLWideTable(b, d, tables[i].Name)
				}
				for i := range unwatched {
					d.Exec(b, fmt.Sprintf(`CREATE TABLE unwatched%d (n integer)`, i))
				}
				r := installAndRead(b, d, tables...)
				times := medianTimes(b, func() {
					_, err := r.journal.Compare(b.Context())
					require.NoError(b, err)
				})
				b.ReportMetric(times[0], "µs/comparison")
			})
		})
	}
}
