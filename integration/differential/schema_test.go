package differential

import "fmt"

// The tables are t0, t1 and t2. They have the same columns, so that a name in a subquery can hide one outside it:
//
//	id       the primary key
//	x, y     integers, which may have an index
//	s        text, of some type and collation
//	p        refers to the id of t0 or of the table before
//	u        may be unique
//	g        is generated from x and v
//	v, w     have no index
//	k0...k2  each is in one table only, so that a name in a subquery can reach outside it
const tableCount = 3

var tableNames = []string{"t0", "t1", "t2"}

var schemaRules = grammar{
	"prelude": {
		`[pg] CREATE COLLATION anycase (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
			CREATE FUNCTION twice(n bigint) RETURNS bigint IMMUTABLE LANGUAGE sql AS 'SELECT 2 * n'`,
		`[mysql mariadb sqlite] SELECT 1`,
	},
	"table": {
		`CREATE TABLE {A} (id {idType} PRIMARY KEY, x {intType}, y {intType}, s {textType}, p integer, u integer {unique},
			v integer, w integer, {own} integer, g integer GENERATED ALWAYS AS (x + v) {storage} {foreignKey}) {tableOptions};
			{index}; {index}; CREATE INDEX {A}_x ON {A} (x {afterX}); CREATE INDEX {A}_s ON {A} (s)`,
	},
	"idType":  {`integer`, `[sqlite] int`},
	"intType": {`integer`, `integer`, `bigint`, `smallint`},
	"textType": {
		`varchar(8)`,
		`[pg] text`, `[pg] char(3)`, `[pg] text COLLATE anycase`, `[pg] text COLLATE "C"`,
		`[mysql mariadb] varchar(8) COLLATE utf8mb4_bin`, `[mysql mariadb] varchar(8) COLLATE utf8mb4_general_ci`,
		`[mysql mariadb] char(3) CHARACTER SET latin1`, `[mysql mariadb] enum('b', 'a', '1', 'e')`, `[mysql mariadb] varbinary(8)`,
		`[sqlite] text COLLATE NOCASE`, `[sqlite] text COLLATE RTRIM`, `[sqlite] numeric`, `[sqlite] `,
	},
	"unique":       {``, `UNIQUE`, `[sqlite] UNIQUE ON CONFLICT REPLACE`, `[sqlite] NOT NULL DEFAULT 1 UNIQUE`},
	"storage":      {`STORED`, `[mysql mariadb sqlite] VIRTUAL`},
	"tableOptions": {``, ``, `[sqlite] WITHOUT ROWID`},
	"foreignKey":   {``, `, FOREIGN KEY (p) REFERENCES {B} (id) ON DELETE {action} ON UPDATE {action}`, `, FOREIGN KEY (p) REFERENCES {B} (id) ON DELETE CASCADE`},
	"action":       {`CASCADE`, `SET NULL`},
	"afterX":       {``, `, y`},
	"index": {
		`CREATE INDEX {A}_y ON {A} (y)`, `CREATE INDEX {A}_y ON {A} (y, v)`, `CREATE INDEX {A}_g ON {A} (g)`,
		`CREATE INDEX {A}_k ON {A} ({own})`, `CREATE INDEX {A}_p ON {A} (p)`,
		`[pg sqlite] CREATE UNIQUE INDEX {A}_partial ON {A} (y) WHERE v = 1`,
		`[sqlite] CREATE UNIQUE INDEX {A}_sum ON {A} (4 * g + y)`,
	},

	// The view gives its columns misleading names.
	"view": {
		`SELECT id, v AS x, x AS v FROM t0`,
		`SELECT id, v AS x, x AS v FROM t1 WHERE p IS NOT NULL`,
		`SELECT a.id, b.x, a.v FROM t0 a LEFT JOIN t1 b ON b.id = a.x`,
	},

	// The cached answers are compared after each statement of a migration. INSTALL stands for a call of Install.
	"migration": {
		`ALTER TABLE {A} ADD COLUMN z integer; UPDATE {A} SET z = 1 WHERE id < 3; UPDATE {A} SET z = 2 WHERE id > 1;
			INSTALL; UPDATE {A} SET z = 3 WHERE id = 2; ALTER TABLE {A} DROP COLUMN z; {update}; INSTALL`,
		`ALTER TABLE {A} DROP COLUMN w; {update}; UPDATE {A} SET {own} = {n}; ALTER TABLE {A} ADD COLUMN w integer;
			UPDATE {A} SET w = {n} WHERE id < 4; UPDATE {A} SET {own} = {n}; INSTALL`,
		`ALTER TABLE {A} RENAME COLUMN w TO spare; ALTER TABLE {A} RENAME COLUMN y TO w; ALTER TABLE {A} RENAME COLUMN spare TO y;
			UPDATE {A} SET w = {n} WHERE id < 4; UPDATE {A} SET y = {n} WHERE id > 1; {update}; INSTALL`,
		`ALTER TABLE {A} RENAME COLUMN w TO spare; ALTER TABLE {A} ADD COLUMN w bigint; UPDATE {A} SET w = spare + 1;
			ALTER TABLE {A} DROP COLUMN spare; UPDATE {A} SET w = {n} WHERE id < 4; INSTALL`,
		`[pg] ALTER TABLE {A} ALTER COLUMN w TYPE bigint USING (w + 1) % 4; {update}; INSTALL`,
		`[pg] ALTER TABLE {A} ALTER COLUMN s TYPE {textType}; UPDATE {A} SET s = {text} WHERE id < 3; {update}; INSTALL`,
		`[mysql mariadb] ALTER TABLE {A} MODIFY s {textType}; UPDATE {A} SET s = {text} WHERE id < 3; {update}; INSTALL`,
		`[mysql mariadb] ALTER TABLE {A} MODIFY w bigint FIRST; UPDATE {A} SET w = {n} WHERE id < 4; {update}; INSTALL`,
		`ALTER TABLE {A} RENAME TO away; UPDATE away SET v = {n}; ALTER TABLE away RENAME TO {A}; {update}; INSTALL`,
		`CREATE TABLE fresh (id integer PRIMARY KEY, x integer, y integer, s varchar(8), p integer, u integer, v integer, w integer,
				k2 integer, g integer GENERATED ALWAYS AS (x + v) STORED);
			INSERT INTO fresh (id, x, y, v, w) SELECT id, v, x, y, k2 FROM t2; DROP TABLE t2; ALTER TABLE fresh RENAME TO t2;
			UPDATE t2 SET v = {n}; CREATE INDEX t2_x ON t2 (x); INSTALL`,
		`DROP VIEW seen; CREATE VIEW seen AS {view}`,
		`[pg mysql mariadb] CREATE OR REPLACE VIEW seen AS {view}`,
		`[pg mysql mariadb] TRUNCATE t2; INSERT INTO t2 (id, x, y, v) SELECT id, x, y, v FROM t0`,
		`{index}; {upsert}; {update}; INSTALL`,
		`[sqlite] VACUUM`, `[pg] VACUUM FULL {A}`, `[mysql mariadb] OPTIMIZE TABLE {A}`,
	},
	// These read what a migration changes.
	"witnesses": {
		`SELECT * FROM {A}; SELECT id, z FROM {A}; SELECT id, w FROM {A}; SELECT id, {own} FROM {A}; SELECT id, v FROM t2;
			SELECT id FROM {A} WHERE y = {n}; SELECT id FROM {A} WHERE s = {text}; SELECT id, x FROM seen`,
	},
}

// schema returns the statements that make the tables and the view, and fill them.
func (g *generator) schema() []statement {
	all := g.script("prelude")
	for table := range tableCount {
		g.tables = [3]int{table, max(table-1, 0)}
		all = append(all, g.expandAll(g.deal("table"))...)
		all = append(all, g.rows()...)
	}
	return append(all, g.statement(`CREATE VIEW seen AS {view}`))
}

// rows returns the statements that fill the current table.
func (g *generator) rows() []statement {
	var all []statement
	for id := range domains["id"] {
		const insert = `INSERT INTO {A} {columnList} VALUES (%[1]d, {cell}, {cell}, {textCell}, NULL, %[1]d, {cell}, {cell}, {cell})`
		all = append(all, g.expandOne(fmt.Sprintf(insert, id)))
	}
	return append(all, g.expandOne(`UPDATE {A} SET p = id % 3 WHERE id > 1`))
}
