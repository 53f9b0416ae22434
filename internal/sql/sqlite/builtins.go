package sqlite

import (
	"context"

	"github.com/gencache/gencache/internal/sql/catalog"
)

// readFunctions takes the functions that are registered as deterministic, and SQLite's own aggregates.
func (r *reader) readFunctions(ctx context.Context) error {
	var safe string
	err := r.q.QueryRowContext(ctx, `SELECT group_concat(lower(name), ' ') FROM (
		SELECT name FROM pragma_function_list GROUP BY name HAVING min(flags & 0x800 OR builtin AND type <> 's'))`).Scan(&safe)
	r.Builtins = catalog.AddBuiltins(map[string]int{}, safe, catalog.Keywords, "json_each json_tree jsonb_each jsonb_tree generate_series")
	// Without a time, these take the present one.
	for _, name := range []string{"date", "time", "datetime", "julianday", "unixepoch"} {
		r.Builtins[name] = 1
	}
	r.Builtins["strftime"] = 2
	for _, name := range []string{"current_date", "current_time", "current_timestamp"} {
		r.Builtins[name] = catalog.NeverSafe
	}
	return err
}
