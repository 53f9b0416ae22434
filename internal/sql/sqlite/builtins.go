package sqlite

import (
	"context"

	"github.com/gencache/gencache/internal/sql/catalog"
)

// readFunctions takes the functions that are registered as deterministic, and SQLite's own aggregates.
func (r *reader) readFunctions(ctx context.Context) error {
	var safe, others string
	err := r.q.QueryRowContext(ctx, `SELECT group_concat(name, ' ') FILTER (WHERE safe), group_concat(name, ' ') FILTER (WHERE own AND NOT safe)
		FROM (SELECT lower(name) AS name, min(flags & 0x800 OR builtin AND type <> 's') AS safe, min(builtin) AS own
			FROM pragma_function_list GROUP BY 1)`).Scan(&safe, &others)
	r.Builtins = map[string]int{}
	catalog.SetBuiltins(r.Builtins, others, catalog.NeverSafe)
	catalog.AddBuiltins(r.Builtins, safe, catalog.Keywords, "json_each json_tree jsonb_each jsonb_tree generate_series")
	catalog.SetBuiltins(r.Builtins, "current_date current_time current_timestamp", catalog.NeverSafe)
	catalog.SetBuiltins(r.Builtins, "load_extension", catalog.HasEffects)
	// Without a time, these take the present one.
	catalog.SetBuiltins(r.Builtins, "date time datetime julianday unixepoch", 1)
	catalog.SetBuiltins(r.Builtins, "strftime timediff", 2)
	return err
}
