package postgres

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/gencache/gencache/internal/sql/sqlrun"
)

// The server locks the tables that a view, a policy or a generated column names in order to print it, and keeps those
// locks until the transaction ends. A migration that holds one of them and wants another would deadlock with a reader
// that waits. So these texts are read a few at a time, by statements that hardly wait at all.
const (
	definitionsPerStatement = 50
	// maxLockedDefinitions is after how many locked ones the rest of a failed statement's are left unread.
	maxLockedDefinitions = 20
)

// definitionsQuery takes a JSON array of definitions. An object that has been dropped meanwhile gives an empty text.
const definitionsQuery = `SELECT coalesce(CASE d.item->>'kind'
		WHEN 'view' THEN pg_get_viewdef((d.item->>'oid')::oid)
		WHEN 'policy' THEN (SELECT pg_get_expr(polqual, polrelid) FROM pg_policy WHERE oid = (d.item->>'oid')::oid)
		ELSE (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE oid = (d.item->>'oid')::oid) END, '')
	FROM json_array_elements($1::text::json) WITH ORDINALITY d(item, rank)
	WHERE set_config('lock_timeout', '5ms', true) IS NOT NULL ORDER BY d.rank`

// A definition is a text that belongs in the catalog.
type definition struct {
	Kind  string `json:"kind"` // view, policy or column
	OID   int64  `json:"oid"`
	store func(text string)
}

// readDefinitions leaves those empty whose tables are locked, and marks the catalog as partial then.
func (r *reader) readDefinitions(ctx context.Context, q sqlrun.Querier) error {
	locked := 0
	for some := range slices.Chunk(r.definitions, definitionsPerStatement) {
		err := readTexts(ctx, q, some)
		if err == nil {
			continue
		}
		if !sqlrun.IsBusy(Dialect{}, err) {
			return err
		}
		for one := range slices.Chunk(some, 1) {
			if locked == maxLockedDefinitions {
				break
			}
			if err := readTexts(ctx, q, one); sqlrun.IsBusy(Dialect{}, err) {
				locked++
			} else if err != nil {
				return err
			}
		}
	}
	r.Partial = locked > 0
	return nil
}

func readTexts(ctx context.Context, q sqlrun.Querier, definitions []definition) error {
	list, err := json.Marshal(definitions)
	if err != nil {
		return err
	}
	var text string
	return sqlrun.ForEachRow(ctx, q, definitionsQuery, []any{string(list)}, []any{&text}, func() error {
		definitions[0].store(text)
		definitions = definitions[1:]
		return nil
	})
}
