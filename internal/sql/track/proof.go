package track

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqltext"
	"github.com/gencache/gencache/internal/validity/touch"
)

// maxLists is how many lists of values are remembered for one column of one mention. Any one of them is enough.
const maxLists = 2

// A proof says that the result would be the same if a mention of a table had only the rows in which a column has one
// of some values. That holds whatever the other mentions have, so each can be narrowed by a proof of its own.
type proof struct {
	column *catalog.Column
	list   *valueList

	prefix   string      // of the scopes of its values
	anyValue touch.Scope // it has the mention's mask
}

// A valueList is the values of one equality. The proofs that are carried from it share it.
type valueList struct{ values []sqltext.Value }

func (p *proof) name(w *catalog.Watch, mask touch.Columns) {
	p.prefix = w.ColumnScope(p.column.Name)
	p.anyValue = newScope(p.prefix+catalog.Any, mask)
}

func (p *proof) scope(spelling string) touch.Scope {
	return newScope(p.prefix+spelling, p.anyValue.Columns)
}

// A node is one column of one mention.
type node struct {
	mention int
	column  *catalog.Column
}

// A prover carries values along the equalities of one text.
type prover struct {
	planner *planner
	tables  []*catalog.Table // by mention; nil for what is not sure to be a table

	carries map[node][]node // where a column's values pass to
	lists   map[node][]*valueList
	found   []fact // in the order in which they were found
}

// A fact is a proof for any column, even one whose values no trigger names.
type fact struct {
	node
	list *valueList
}

// prove returns the proofs of each mention, best first.
func (pl *planner) prove(q *sqltext.Query, tables []*catalog.Table) [][]proof {
	proofs := make([][]proof, len(tables))
	if pl.catalog.Operators["="] != nil || pl.catalog.Functions["uuid_to_bin"] != nil && q.Words["uuid_to_bin"] {
		return proofs // a user's own may mean anything
	}
	pr := prover{planner: pl, tables: tables, carries: map[node][]node{}, lists: map[node][]*valueList{}}
	for _, b := range q.Blocks {
		for _, e := range b.Equalities {
			pr.equality(b, e)
		}
	}
	for i := 0; i < len(pr.found); i++ {
		for _, to := range pr.carries[pr.found[i].node] {
			pr.add(fact{to, pr.found[i].list})
		}
	}
	var unkeyed []fact
	// Among equals the later is taken, since conditions are mostly written from the general to the particular.
	for _, f := range slices.Backward(pr.found) {
		if w := watchOf(tables[f.mention]); w.IsKey(*f.column) {
			proofs[f.mention] = append(proofs[f.mention], proof{column: f.column, list: f.list})
		} else if !f.column.Virtual {
			unkeyed = append(unkeyed, f)
		}
	}
	pl.noteUnkeyed(unkeyed, tables, proofs)
	for _, own := range proofs {
		slices.SortStableFunc(own, func(a, b proof) int { return cmp.Compare(a.breadth(), b.breadth()) })
	}
	return proofs
}

// noteUnkeyed lists, best first, the columns that would be proofs for the mentions that have none.
func (pl *planner) noteUnkeyed(facts []fact, tables []*catalog.Table, proofs [][]proof) {
	const most = 8
	breadth := func(f fact) int { return (&proof{column: f.column, list: f.list}).breadth() }
	slices.SortStableFunc(facts, func(a, b fact) int { return cmp.Compare(breadth(a), breadth(b)) })
	for _, f := range facts {
		if len(proofs[f.mention]) == 0 && len(pl.plan.Unkeyed) < most {
			pl.plan.Unkeyed = append(pl.plan.Unkeyed, watchOf(tables[f.mention]).ColumnScope(f.column.Name))
		}
	}
}

// breadth guesses how many rows a proof leaves. A literal is mostly a flag or a state, and an argument an id.
func (p *proof) breadth() (breadth int) {
	if p.column.Unique {
		return 0
	}
	if len(p.list.values) > 0 && p.list.values[0].Kind != sqltext.Placeholder {
		breadth += 2
	}
	if p.column.Kind == catalog.Text || p.column.Kind == catalog.LooseText {
		breadth++
	}
	return breadth + 1
}

func (pr *prover) add(f fact) {
	if known := pr.lists[f.node]; len(known) < maxLists && !slices.Contains(known, f.list) {
		pr.lists[f.node] = append(known, f.list)
		pr.found = append(pr.found, f)
	}
}

func (pr *prover) equality(b *sqltext.Block, e sqltext.Equality) {
	left, leftSource := pr.resolve(b, e.Column)
	if left.column == nil || left.column.Kind == catalog.Unusable {
		return
	}
	if e.Other.Name == "" {
		if e.Narrows.Has(leftSource) {
			pr.add(fact{left, &valueList{e.Values}})
		}
		return
	}
	right, rightSource := pr.resolve(b, e.Other)
	if right.column == nil || !compareAlike(left.column, right.column) {
		return
	}
	if e.Narrows.Has(leftSource) {
		pr.carries[right] = append(pr.carries[right], left)
	}
	if e.Narrows.Has(rightSource) {
		pr.carries[left] = append(pr.carries[left], right)
	}
}

// compareAlike reports whether two columns that equal each other also equal the same values.
func compareAlike(a, b *catalog.Column) bool {
	return a.Kind == b.Kind && a.IsEnum == b.IsEnum && a.Collation == b.Collation
}

// outside stands for a source of an outer block, which no equality narrows.
const outside = -1

// resolve returns the column that a name is sure to mean, with its source in b. Otherwise the node has no column.
func (pr *prover) resolve(b *sqltext.Block, c sqltext.Column) (n node, source int) {
	if c.Table == "" {
		return pr.resolveBare(b, c)
	}
	for block := b; block != nil; block = block.Outer {
		// Whether the case of an alias matters depends on the database, and on MySQL on a setting.
		mayBe := func(s sqltext.Source) bool { return strings.EqualFold(s.Alias, c.Table) }
		source = slices.IndexFunc(block.Sources, mayBe)
		if source < 0 {
			continue
		}
		s := block.Sources[source]
		t := pr.table(s)
		same := s.Alias == c.Table || pr.planner.catalog.Syntax == sqltext.SQLite && sqltext.Lower(s.Alias) == sqltext.Lower(c.Table)
		switch {
		case t == nil, !same, slices.ContainsFunc(block.Sources[source+1:], mayBe):
			return node{}, outside
		case c.Schema != "" && (c.Schema != t.Schema || s.Alias != t.Name), block == b && !c.Visible.Has(source):
			return node{}, outside
		case block != b:
			source = outside
		}
		return node{s.Mention, pr.planner.column(t, c.Name)}, source
	}
	return node{}, outside
}

// resolveBare is resolve for a name without a table. It never looks in an outer block, because an alias in the result
// may come before those. The database itself refuses a name that two sources have, unless a join has merged them.
func (pr *prover) resolveBare(b *sqltext.Block, c sqltext.Column) (n node, source int) {
	merged := b.Natural || b.Using[sqltext.Lower(c.Name)]
	for i := c.Visible.From; i < c.Visible.To; i++ {
		t := pr.table(b.Sources[i])
		if t == nil {
			if merged {
				return node{}, outside
			}
			continue
		}
		switch col := pr.planner.column(t, c.Name); {
		case col == nil:
		case n.column == nil:
			n = node{b.Sources[i].Mention, col}
			source = i
		case !merged, b.KeepsRight, !compareAlike(n.column, col): // otherwise the merged column is the leftmost
			return node{}, outside
		}
	}
	return n, source
}

func (pr *prover) table(s sqltext.Source) *catalog.Table {
	if s.Mention < 0 {
		return nil
	}
	return pr.tables[s.Mention]
}
