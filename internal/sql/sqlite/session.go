package sqlite

import "github.com/gencache/gencache/internal/sql/catalog"

// SessionQuery tells a copy of the database, which counts as a replica, by its file.
func (Dialect) SessionQuery() string {
	return `SELECT json_object('server', (SELECT file FROM pragma_database_list WHERE name = 'main'), 'path', json_array('main'),
		'unsafe', (SELECT CASE WHEN read_uncommitted THEN 'PRAGMA read_uncommitted' END FROM pragma_read_uncommitted))`
}

// HeadQuery implements [journal.Dialect].
func (Dialect) HeadQuery(*catalog.Catalog) string {
	return `SELECT (SELECT nonce FROM gencache_log WHERE seq = 0) || ' ' || max(seq) FROM gencache_log`
}
