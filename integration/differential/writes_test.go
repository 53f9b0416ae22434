package differential

// writeRules mostly change one column of one row, because that touches least.
var writeRules = grammar{
	"write": {
		`{update}`, `{update}`, `{update}`, `{update}`, `{update}`, `{update}`, `{update}`, `{update}`,
		`{upsert}`, `{upsert}`, `{delete}`, `{wider}`,
	},
	"update": {`UPDATE {A} SET {assignment} WHERE id = {id}`},
	"assignment": {
		`x = {cell}`, `x = {cell}`, `y = {cell}`, `v = {cell}`, `v = {n}`, `v = {n}`, `w = {cell}`, `w = {n}`, `s = {textCell}`, `s = {text}`,
		`p = {cell}`, `{own} = {cell}`, `u = {id}`, `v = {n}, w = {n}`, `x = {n}, v = {n}`, `x = y, y = x`,
	},
	"cell":       {`{n}`, `{n}`, `{n}`, `{n}`, `{n}`, `{n}`, `{n}`, `NULL`},
	"textCell":   {`{text}`, `{text}`, `{text}`, `{text}`, `NULL`, `[sqlite] x'61'`, `[sqlite] 1.0`},
	"columnList": {`(id, x, y, s, p, u, v, w, {own})`},
	"parent":     {`NULL`, `0`, `{n}`},
	"uniqueCell": {`NULL`, `NULL`, `{id}`},
	"row":        {`({id}, {cell}, {cell}, {textCell}, {parent}, {uniqueCell}, {cell}, {cell}, {cell})`},

	"upsert": {
		`INSERT INTO {A} {columnList} VALUES {row}`,
		`[pg sqlite] INSERT INTO {A} {columnList} VALUES {row} ON CONFLICT (id) DO UPDATE SET x = excluded.x, v = excluded.v`,
		`[pg sqlite] INSERT INTO {A} {columnList} VALUES {row}, {row}, {row} ON CONFLICT DO NOTHING`,
		`[mysql mariadb] INSERT INTO {A} {columnList} VALUES {row} ON DUPLICATE KEY UPDATE x = VALUES(x), v = VALUES(v)`,
		`[mysql mariadb] INSERT IGNORE INTO {A} {columnList} VALUES {row}, {row}, {row}`,
		`[mysql mariadb sqlite] REPLACE INTO {A} {columnList} VALUES {row}`,
		`[sqlite] UPDATE OR REPLACE {A} SET {collision} WHERE id = {id}`,
		`[pg] WITH added AS (INSERT INTO {A} {columnList} VALUES {row} ON CONFLICT DO NOTHING RETURNING id) SELECT count(*) FROM added`,
	},
	"collision": {`u = {id}`, `u = NULL`, `id = {id}`, `v = 1`, `y = {n}`, `x = {n}`},
	"delete":    {`DELETE FROM {A} WHERE id = {id}`, `DELETE FROM {A} WHERE id = {id}`, `DELETE FROM {A} WHERE {proof _} AND {test _}`},
	"wider": {
		`UPDATE {A} SET {assignment} WHERE {filter _}`,
		`UPDATE {A} SET id = {id} WHERE id = {id}`,
		`UPDATE {A} SET v = v, s = s`,
		`UPDATE {A} SET s = upper(s) WHERE id = {id}`,
		`UPDATE {A} SET v = (v + 1) % 4`,
		`[pg sqlite] UPDATE {A} AS a SET w = b.v FROM {B} b WHERE b.id = a.x`,
		`[mysql mariadb] UPDATE t0 a JOIN t1 b ON b.id = a.x SET a.w = {n}, b.v = {n}`,
		`[sqlite] UPDATE {A} SET x = '1x' WHERE id = {id}`,
	},

	"transaction": {
		`{write}`,
		`{update}; {write}`,
		`SAVEPOINT early; {write}; ROLLBACK TO SAVEPOINT early`,
		`{update}; SAVEPOINT late; {update}; ROLLBACK TO SAVEPOINT late`,
		`SAVEPOINT kept; {update}; RELEASE SAVEPOINT kept`,
		`SAVEPOINT early; SAVEPOINT late; {update}; RELEASE SAVEPOINT late; ROLLBACK TO SAVEPOINT early`,
		`SAVEPOINT twice; {update}; SAVEPOINT twice; ROLLBACK TO SAVEPOINT twice`,
	},

	// One statement changes more rows than a trigger names one by one. The extra rows are gone before anything is compared.
	"bulk": {
		`INSERT INTO {A} (id, x, u, v) SELECT n, {bulkX}, n, 0 FROM {thousands};
			UPDATE {A} SET v = {digit}, w = {digit} WHERE id >= 100 OR id = {digit};
			DELETE FROM {A} WHERE id >= 100`,
	},
	"bulkX": {`{digit}`, `n`},
	"thousands": {
		`(SELECT 100 + 121 * d.n + 11 * e.n + f.n AS n FROM {eleven} d, {eleven} e, {eleven} f WHERE d.n < 9) numbers`,
	},
	"eleven": {
		`(SELECT 0 AS n UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5
			UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9 UNION SELECT 10)`,
	},
}

// sessionRules give a connection a state that changes its answers, and then take it away.
var sessionRules = grammar{
	"session": {
		`[pg sqlite] CREATE TEMPORARY TABLE {A} AS SELECT * FROM {A} WHERE id < 2; DROP TABLE {temporary}.{A}`,
		`[mysql mariadb] CREATE TEMPORARY TABLE t2 AS SELECT * FROM t1; DROP TEMPORARY TABLE t2`,
		`[pg] SET search_path = pg_catalog; RESET search_path`,
		`[pg] SELECT set_config('search_path', '', false); SET search_path TO DEFAULT`,
		`[pg] SET TIME ZONE 'Asia/Tokyo'; RESET TIME ZONE`,
		`[pg] BEGIN; SET LOCAL TIME ZONE 'Asia/Tokyo'; COMMIT`,
		`[pg] BEGIN; SET TIME ZONE 'Asia/Tokyo'; ROLLBACK`,
		`[pg] SET ROLE pg_database_owner; RESET ROLE`,
		`[mysql mariadb] SET time_zone = '+09:00'; SET time_zone = DEFAULT`,
		`[mysql mariadb] SET sql_mode = 'PIPES_AS_CONCAT,NO_BACKSLASH_ESCAPES,HIGH_NOT_PRECEDENCE'; SET sql_mode = DEFAULT`,
		`[mysql mariadb] SET sql_select_limit = 0; SET sql_select_limit = DEFAULT`,
		`[mysql mariadb] SET character_set_results = latin1; SET character_set_results = utf8mb4`,
		`[sqlite] CREATE TEMP VIEW seen AS SELECT id, x, v FROM t2; DROP VIEW temp.seen`,
	},
	"temporary": {`[pg] pg_temp`, `[sqlite] temp`},
	// The answer depends on the session's time zone, where there is one.
	"localTime": {
		`[pg] SELECT id, date_part('hour', to_timestamp(v)) FROM {A}`,
		`[mysql mariadb] SELECT id, hour(from_unixtime(v)) FROM {A}`,
		`[sqlite] SELECT id, v FROM {A}`,
	},
}
