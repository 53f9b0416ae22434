package sqlkey_test

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/sqlkey"
)

// assertSettingsDoNotCount applies each setting in turn, and checks the key of each of the columns as a version.
func assertSettingsDoNotCount(t *testing.T, db *database, columns, settings []string) {
	keys := func() map[string]gencache.Key {
		all := map[string]gencache.Key{}
		for _, column := range columns {
			all[column] = db.key("SELECT id, " + column + " FROM kinds ORDER BY id")
		}
		return all
	}
	want := keys()
	for _, setting := range settings {
		db.exec("SET " + setting)
		for column, key := range keys() {
			assert.Equal(t, want[column].String(), key.String(), "%s after SET %s", column, setting)
		}
	}
}

func TestPostgresKeysAreTheSameUnderAnySettings(t *testing.T) {
	eachEngine(t, []engine{postgres}, func(t *testing.T, db *database) {
		db.fill(5000)
		db.exec(`CREATE TABLE kinds AS SELECT id, updated_at AS instant, updated_at::timestamp AS wall,
			id / 3::float8 AS third, id * interval '25 hours' AS span, 'é'::bytea AS bytes FROM posts`)
		assertSettingsDoNotCount(t, db, []string{"instant", "wall", "third", "span", "bytes"}, []string{
			"TimeZone = 'Asia/Tokyo'", "DateStyle = 'German'", "IntervalStyle = 'iso_8601'",
			"extra_float_digits = -10", "bytea_output = 'escape'", "work_mem = '64kB'",
			"parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0; DISCARD PLANS",
		})
	})
}

func TestMySQLKeysAreTheSameUnderAnySettings(t *testing.T) {
	eachEngine(t, mysqlFamily, func(t *testing.T, db *database) {
		db.fill(200)
		db.exec("CREATE TABLE kinds (id INT, instant TIMESTAMP(6) NULL, wall DATETIME(6), word VARCHAR(9))")
		db.exec("INSERT INTO kinds SELECT id, updated_at, updated_at, '🙂''' FROM posts")
		assertSettingsDoNotCount(t, db, []string{"instant", "wall", "word"}, []string{
			"time_zone = '+09:00'", "group_concat_max_len = 4", "sql_select_limit = 0", "NAMES latin1",
			"sql_mode = 'ANSI,TRADITIONAL,ONLY_FULL_GROUP_BY,NO_BACKSLASH_ESCAPES'",
			"optimizer_switch = 'derived_merge=off'",
		})
		for _, column := range []string{"instant", "wall"} {
			edit := fmt.Sprintf("UPDATE kinds SET %s = %[1]s + INTERVAL 1 MICROSECOND WHERE id = 200", column)
			assert.True(t, db.changes(edit, "SELECT id, "+column+" FROM kinds WHERE id > ?", 0), column)
		}
	})
}

func TestMySQLRefusesARowThatItCannotHash(t *testing.T) {
	eachEngine(t, mysqlFamily, func(t *testing.T, db *database) {
		_, err := sqlkey.Collection(t.Context(), db.conn, db.dialect,
			"SELECT 1, 'short' UNION ALL SELECT 2, REPEAT('x', @@max_allowed_packet)")
		assert.ErrorContains(t, err, "a row is longer than max_allowed_packet")
	})
}

func TestPgxArgumentsWork(t *testing.T) {
	eachDialect(t, []engine{postgres}, func(t *testing.T, db *database) {
		db.fill(3)
		const query = "SELECT id, updated_at FROM posts WHERE id = ANY(%s) ORDER BY id"
		assert.False(t, db.changes(touch(1), fmt.Sprintf(query, "$1"), []int{2, 3}))
		assert.True(t, db.changes(touch(2), fmt.Sprintf(query, "@ids"), pgx.NamedArgs{"ids": []int{2, 3}}))
		assert.True(t, db.changes(touch(3), fmt.Sprintf(query, "$1"), pgx.QueryExecModeSimpleProtocol, []int{2, 3}))
	})
}
