package sqlite

import (
	"context"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
)

// SessionQuery tells the database from a copy by its file. No pragma shows whether LIKE minds case, so it is tried.
func (Dialect) SessionQuery() string {
	return `SELECT json_object('server', file, 'database', file, 'path', json_array('main'),
		'unsafe', (SELECT CASE WHEN read_uncommitted THEN 'PRAGMA read_uncommitted' END FROM pragma_read_uncommitted),
		'temporary', json((SELECT json_group_array(name) FROM sqlite_temp_master WHERE type IN ('table', 'view'))),
		'results', json_array('a' LIKE 'A', (SELECT * FROM pragma_reverse_unordered_selects),
			(SELECT * FROM pragma_full_column_names), (SELECT * FROM pragma_short_column_names)))
		FROM pragma_database_list WHERE name = 'main'`
}

// InTransaction tries to begin a transaction, which takes no lock.
func (Dialect) InTransaction(ctx context.Context, ask catalog.Ask) (bool, error) {
	_, err := ask(ctx, `BEGIN`)
	if err == nil {
		// It must end even if the context just has.
		_, err = ask(context.WithoutCancel(ctx), `COMMIT`)
		return false, err
	}
	if strings.Contains(err.Error(), "within a transaction") {
		return true, nil
	}
	return false, err
}

// HeadQuery implements [journal.Dialect].
func (Dialect) HeadQuery(*catalog.Catalog) string {
	return `SELECT (SELECT nonce FROM gencache_log WHERE seq = 0) || ' ' || max(seq) FROM gencache_log`
}
