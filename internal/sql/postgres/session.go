package postgres

import (
	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqlrun"
)

// SessionQuery implements [catalog.Dialect].
func (Dialect) SessionQuery() string {
	return `SELECT json_build_object(
		'server', concat_ws('/', extract(epoch FROM pg_postmaster_start_time()), current_database(), pg_is_in_recovery()),
		'path', current_schemas(false))::text`
}

// HeadQuery implements [journal.Dialect].
func (Dialect) HeadQuery(c *catalog.Catalog) string {
	return `SELECT epoch || ' ' || seq FROM ` + sqlrun.Qualify(`"`, c.LogSchema, "gencache_log") + ` ORDER BY id DESC LIMIT 1`
}
