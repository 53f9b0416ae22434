package mysql

import (
	"context"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqlrun"
)

// SessionQuery uses comments that only MySQL, or only MariaDB, executes. The one sign of a replica that needs no privilege
// is that it is read-only. The LIMIT overrides sql_select_limit.
func (Dialect) SessionQuery() string {
	return `SELECT JSON_OBJECT('server', CONCAT_WS('/', @@server_id, @@hostname, @@port), 'path', JSON_ARRAY(COALESCE(DATABASE(), '')),
		'replica', CONCAT(@@global.read_only) NOT IN ('0', 'OFF') OR CONCAT(@@global.innodb_read_only) NOT IN ('0', 'OFF'),
		'unsafe', CASE WHEN @@autocommit = 0 THEN 'autocommit off'
			WHEN /*!80000 @@transaction_isolation */ /*M! @@tx_isolation */ = 'READ-UNCOMMITTED' THEN 'the isolation level READ UNCOMMITTED'
			WHEN @@sql_auto_is_null THEN 'sql_auto_is_null on' END,
		'implicit', @@autocommit = 0 OR @@completion_type = 'CHAIN',
		'results', JSON_ARRAY(CURRENT_USER(), CURRENT_ROLE(), @@time_zone, @@sql_mode, @@character_set_client,
			@@character_set_results, @@collation_connection, @@lc_time_names, @@div_precision_increment, @@group_concat_max_len,
			@@sql_select_limit, @@default_week_format, @@max_sort_length, @@sql_big_selects + 0, @@max_join_size
			/*!80000 , @@block_encryption_mode, @@cte_max_recursion_depth, @@windowing_use_high_precision */
			/*M! , @@max_recursive_iterations, @@old_mode, @@default_regex_flags, @@system_versioning_asof */)) LIMIT 1`
}

// InTransaction makes a savepoint, which outside a transaction is gone at once. MySQL has no variable that tells.
func (Dialect) InTransaction(ctx context.Context, ask catalog.Ask) (bool, error) {
	if _, err := ask(ctx, `SAVEPOINT gencache_in_transaction`); err != nil {
		return false, err
	}
	if _, err := ask(ctx, `RELEASE SAVEPOINT gencache_in_transaction`); err == nil {
		return true, nil
	}
	// The release may have failed for another reason, such as a lost connection. This also clears its error, which
	// SHOW WARNINGS would give.
	_, err := ask(ctx, `DO (SELECT 1 FROM (SELECT 1) t)`)
	return false, err
}

// HeadQuery implements [journal.Dialect].
func (Dialect) HeadQuery(c *catalog.Catalog) string {
	return `SELECT CONCAT(epoch, ' ', seq) FROM ` + sqlrun.Qualify("`", c.LogSchema, "gencache_log") + ` ORDER BY id DESC LIMIT 1`
}
