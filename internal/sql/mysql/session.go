package mysql

import (
	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqlrun"
)

// SessionQuery uses comments that only MySQL, or only MariaDB, executes.
func (Dialect) SessionQuery() string {
	return `SELECT JSON_OBJECT('server', CONCAT_WS('/', @@server_id, @@hostname, @@port), 'path', JSON_ARRAY(COALESCE(DATABASE(), '')),
		'unsafe', CASE WHEN @@autocommit = 0 THEN 'autocommit off'
			WHEN /*!80000 @@transaction_isolation */ /*M! @@tx_isolation */ = 'READ-UNCOMMITTED' THEN 'the isolation level READ UNCOMMITTED' END)`
}

// HeadQuery implements [journal.Dialect].
func (Dialect) HeadQuery(c *catalog.Catalog) string {
	return `SELECT CONCAT(epoch, ' ', seq) FROM ` + sqlrun.Qualify("`", c.LogSchema, "gencache_log") + ` ORDER BY id DESC LIMIT 1`
}
