package track

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqltext"
	"github.com/gencache/gencache/internal/validity/deps"
	"github.com/gencache/gencache/internal/validity/touch"
)

// MaxValues is how many values one query is narrowed by, at most. A table that needs more counts whole.
const MaxValues = 10_000

// ErrUnwatched is matched by the error of a plan that reads a table, or a column, whose changes no trigger reports.
var ErrUnwatched = errors.New("a table is not watched")

type unwatchedError struct{ error }

func (unwatchedError) Is(target error) bool { return target == ErrUnwatched }

// A Plan is what one text depends on, under one catalog. It is not changed after it has been made.
type Plan struct {
	Err       error    // why the query is not tracked; it has none of the text's literals
	UsesAllow bool     // it is tracked only because Options.Allow vouches for something
	Impure    bool     // it calls a function that may write, lock or change the session, perhaps in a view
	Ordered   bool     // it ends in an ORDER BY
	Tables    []string // the tables and views that it reads, in lower case and sorted
	Lists     [][2]int // see [sqltext.Query]
	Unkeyed   []string // the [catalog.Watch.ColumnScope] of each column that would narrow it if triggers named its values

	text string
	path []string

	syntax     sqltext.Syntax
	arguments  int  // how many the text takes by position
	takesTimes bool // an argument may be read as a time
	limited    bool // see [sqltext.Query]
	ignores    bool // it reads a column in Table.Ignore

	scopes   []touch.Scope // those that no argument decides
	narrowed []narrowed
}

// A narrowed is one mention of a table, of which the text proves that only some rows matter.
type narrowed struct {
	table  *catalog.Table
	whole  touch.Scope // for when no proof holds with the arguments; it has the mention's mask
	proofs []proof     // each is enough alone; the best comes first
}

// Plan returns the plan of a text on a connection that looks for names in the schemas of path.
func (tr *Tracker) Plan(c *catalog.Catalog, text string, path []string) *Plan {
	if p := tr.plans.get(c, text, path); p != nil {
		return p
	}
	// Some libraries build their text in a buffer that they use again.
	p := tr.newPlan(c, strings.Clone(text), slices.Clone(path))
	tr.plans.put(c, p)
	return p
}

func (tr *Tracker) newPlan(c *catalog.Catalog, text string, path []string) *Plan {
	p := &Plan{text: text, path: path, syntax: c.Syntax}
	q, err := sqltext.Parse(text, c.Syntax)
	if err != nil {
		p.Err = err
		return p
	}
	p.Ordered = q.Ordered
	p.Lists = q.Lists
	p.arguments = q.Arguments
	p.limited = q.Limited
	for _, schema := range path {
		if !slices.Contains(c.Schemas, schema) {
			p.Err = unwatchedError{fmt.Errorf("its connection uses schema %q, which has no watched table", schema)}
		}
	}
	newPlanner(tr, c, p).run(q)
	return p
}

// Declare makes the value that collector is for depend on what the query reads with these arguments. If it returns an
// error, the value must not be stored.
func (p *Plan) Declare(ctx context.Context, collector *deps.Collector, args []driver.NamedValue) error {
	if p.Err != nil {
		return p.Err
	}
	bound, err := p.bind(args)
	if err != nil {
		return err
	}
	d := declaration{arguments: bound, left: MaxValues}
	d.scopes = append(make([]touch.Scope, 0, len(p.scopes)+2*len(p.narrowed)), p.scopes...)
	shared := p.sharedLists(ctx, collector)
	for i := range p.narrowed {
		if n := &p.narrowed[i]; !d.share(n, shared) && !d.narrow(n) {
			d.scopes = append(d.scopes, n.whole)
		}
	}
	collector.DependOnScopes(d.scopes)
	if p.UsesAllow || p.ignores {
		collector.Unproven()
	}
	if !p.Ordered {
		collector.Unordered()
	}
	return nil
}

// A declaration is the scopes of one query, while they are gathered.
type declaration struct {
	arguments
	scopes []touch.Scope
	left   int // how many more values it may look at
}

// narrow adds the scopes of the first proof that holds with the arguments. It reports false if none does.
func (d *declaration) narrow(n *narrowed) bool {
	for i := range n.proofs {
		proof := &n.proofs[i]
		start := len(d.scopes)
		d.scopes = append(d.scopes, proof.anyValue)
		if d.eachSpelling(proof, func(spelling string) { d.scopes = append(d.scopes, proof.scope(spelling)) }) {
			return true
		}
		d.scopes = d.scopes[:start]
	}
	return false
}

// eachSpelling yields the spellings of a proof's values. It stops and reports false at one that proves nothing.
func (d *declaration) eachSpelling(p *proof, yield func(string)) bool {
	if len(p.list.values) > d.left {
		return false
	}
	var buffer [1]value
	for i := range p.list.values {
		written := &p.list.values[i]
		values, ok := d.values(buffer[:0], written, d.left)
		d.left -= max(len(values), 1)
		if !ok {
			return false
		}
		for _, v := range values {
			if !v.spell(p.column, written.Cast, d.syntax, yield) {
				return false
			}
		}
	}
	return true
}

func newScope(name string, mask touch.Columns) touch.Scope {
	scope := touch.NewScope(name)
	scope.Columns = mask
	return scope
}
