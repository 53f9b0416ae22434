package track

import (
	"context"
	"fmt"
	"slices"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/validity/deps"
	"github.com/gencache/gencache/internal/validity/touch"
)

// Rows makes the value that is being loaded depend on all columns of the rows in which a column has one of the values.
func (tr *Tracker) Rows(ctx context.Context, tableName, columnName string, values []any) {
	collector := deps.From(ctx)
	if collector == nil {
		return
	}
	c, t, col, err := tr.findColumn(ctx, collector, tableName, columnName)
	if err != nil {
		Refuse(collector, fmt.Errorf("in Rows: %w", err))
		return
	}
	p := &Plan{}
	mask := newPlanner(tr, c, p).mask(t, place{within: "in Rows"}, allColumns)
	if p.Err != nil {
		Refuse(collector, p.Err)
		return
	}
	w := watchOf(t)
	rows := proof{column: &col}
	rows.name(w, mask)
	scopes := []touch.Scope{touch.NewScope(catalog.SchemaScope), newScope(w.AllRowsScope(), mask)}
	switch spellings, ok := spellAll(c, &col, values); {
	case !ok || !w.IsKey(col) && len(spellings) > 0:
		scopes = append(scopes, newScope(w.Scope(), mask))
	case len(spellings) > 0:
		scopes = append(scopes, rows.anyValue)
		for _, spelling := range spellings {
			scopes = append(scopes, rows.scope(spelling))
		}
	}
	collector.DependOnScopes(scopes)
	if p.ignores || p.UsesAllow {
		collector.Unproven()
	}
}

// findColumn returns the watched table and the column that a user means.
func (tr *Tracker) findColumn(ctx context.Context, collector *deps.Collector, tableName, columnName string) (
	c *catalog.Catalog, t *catalog.Table, col catalog.Column, err error,
) {
	if c, err = tr.Catalog(ctx, collector); err != nil {
		return nil, nil, col, err
	}
	if t, err = c.FindTable(tableName); err != nil {
		return nil, nil, col, err
	}
	if _, err = findWatch(c, t); err != nil {
		return nil, nil, col, err
	}
	col, err = t.FindColumn(columnName, c.Syntax)
	return c, t, col, err
}

// spellAll returns the spellings of a user's value, or of every element if it is a list or a list of lists.
func spellAll(c *catalog.Catalog, col *catalog.Column, given any) (spellings []string, ok bool) {
	for pending := []any{given}; len(pending) > 0; pending = pending[1:] {
		if list, isList := listOf(pending[0]); isList {
			for i := range list.Len() {
				pending = append(pending, list.Index(i).Interface())
			}
			continue
		}
		v := valueOf(pending[0])
		isArray := v.class == text && len(v.text) > 0 && v.text[0] == '{' && col.Kind != catalog.UUID // such as pq.Array gives
		if isArray || !v.spell(col, "", c.Syntax, func(spelling string) { spellings = append(spellings, spelling) }) {
			return nil, false
		}
	}
	return spellings, true
}

// A Share is the values that select the rows of one key of a bulk load.
type Share struct {
	Collector *deps.Collector // of that key
	Values    any
}

// A division says which key of a load uses which rows of a table. It travels in a context.
type division struct {
	load   *deps.Collector
	table  *catalog.Table
	column string

	owners map[string][]*deps.Collector // by the spelling of a value
	unsure []*deps.Collector            // the keys with a value that has no spelling, which get every row
	outer  *division
}

type divisionKey struct{}

// Divide returns a context whose queries hand each key its share of the rows that they are proven to read.
func (tr *Tracker) Divide(ctx context.Context, tableName, columnName string, shares []Share) context.Context {
	collector := deps.From(ctx)
	c, t, col, err := tr.findColumn(ctx, collector, tableName, columnName)
	if err != nil {
		Refuse(collector, fmt.Errorf("in RowsFor: %w", err))
		return ctx
	}
	d := &division{load: collector, table: t, column: col.Name, owners: map[string][]*deps.Collector{}}
	d.outer, _ = ctx.Value(divisionKey{}).(*division)
	for _, share := range shares {
		spellings, ok := spellAll(c, &col, share.Values)
		if !ok {
			d.unsure = append(d.unsure, share.Collector)
		}
		for _, spelling := range spellings {
			d.owners[spelling] = append(d.owners[spelling], share.Collector)
		}
	}
	return context.WithValue(ctx, divisionKey{}, d)
}

// IsDivided reports whether the loader of ctx would share the query's rows among its keys.
func (p *Plan) IsDivided(ctx context.Context) bool {
	return len(p.sharedLists(ctx, deps.From(ctx))) > 0
}

// sharedLists returns the lists of values that the divisions in ctx are about. A table that is narrowed by two lists
// is read for two purposes, and it is not known which of them a division means.
func (p *Plan) sharedLists(ctx context.Context, collector *deps.Collector) (shared map[*valueList]*division) {
	if p.limited || len(p.narrowed) == 0 {
		return nil
	}
	for d, _ := ctx.Value(divisionKey{}).(*division); d != nil; d = d.outer {
		var lists []*valueList
		for _, n := range p.narrowed {
			for _, proof := range n.proofs {
				if d.load == collector && n.table == d.table && proof.column.Name == d.column {
					lists = append(lists, proof.list)
				}
			}
		}
		if lists = slices.Compact(lists); len(lists) == 1 {
			if shared == nil {
				shared = map[*valueList]*division{}
			}
			shared[lists[0]] = d
		}
	}
	return shared
}

// share gives each key its rows of a mention that is narrowed by a shared list, itself or through a join. A row that
// no key has claimed counts for all. It reports false if there is no such proof.
func (d *declaration) share(n *narrowed, shared map[*valueList]*division) bool {
	for i := range n.proofs {
		proof := &n.proofs[i]
		div := shared[proof.list]
		var spellings []string
		if div == nil || !d.eachSpelling(proof, func(spelling string) { spellings = append(spellings, spelling) }) {
			continue
		}
		if d.left -= len(div.unsure) * len(spellings); d.left < 0 {
			return false
		}
		d.scopes = append(d.scopes, proof.anyValue)
		for _, spelling := range spellings {
			scope := []touch.Scope{proof.scope(spelling)}
			owners := div.owners[spelling]
			if len(owners) == 0 {
				d.scopes = append(d.scopes, scope...)
			}
			for _, owner := range slices.Concat(owners, div.unsure) {
				owner.DependOnScopes(scope)
			}
		}
		return true
	}
	return false
}
