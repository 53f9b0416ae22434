package track

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqltext"
)

// A reading finds the watched tables that one query reads, through views and functions too.
type reading struct {
	tracker *Tracker
	catalog *catalog.Catalog
	// direct has the watches that the query reads. The value is true if it names the table once, and reads it in no
	// other way; only then can a narrowing hold.
	direct   map[*catalog.Watch]bool
	expanded map[string]bool // the definitions that were followed already
}

// reads returns the watches that a query depends on, or the reason why depending on them would not be enough. Names
// without a schema are looked for in path.
func (tr *Tracker) reads(c *catalog.Catalog, text string, path []string) (map[*catalog.Watch]bool, error) {
	for _, schema := range path {
		if !slices.Contains(c.Schemas, schema) {
			return nil, fmt.Errorf("its connection uses schema %q, which has no watched table", schema)
		}
	}
	query, err := sqltext.Parse(text, c.Syntax)
	if err != nil {
		return nil, err
	}
	r := reading{tracker: tr, catalog: c, direct: map[*catalog.Watch]bool{}, expanded: map[string]bool{}}
	return r.direct, r.follow(text, query, path, !query.ReusesWith())
}

func (r *reading) follow(text string, query sqltext.Query, path []string, direct bool) error {
	for _, name := range query.Tables {
		// A name that WITH defines may still mean the table, in another part of the query.
		if t := r.catalog.Find(name, path, r.catalog.NamesIgnoreCase); t != nil {
			if err := r.table(t, direct); err != nil {
				return err
			}
		} else if !query.Defines(name) {
			return fmt.Errorf("it reads %q, which is not in Options.Tables", name)
		}
	}
	for _, call := range r.allCalls(text, query) {
		if err := r.call(call); err != nil {
			return err
		}
	}
	return nil
}

// allCalls returns the query's calls with those that PostgreSQL makes for a field or an operator.
func (r *reading) allCalls(text string, query sqltext.Query) []sqltext.Call {
	calls := query.Calls
	for _, field := range query.Fields {
		if slices.ContainsFunc(r.catalog.Functions[strings.ToLower(field)], func(f catalog.Function) bool { return f.TakesRow }) {
			calls = append(calls, sqltext.Call{Name: sqltext.Name{Name: field}, Args: 1})
		}
	}
	for symbol, functions := range r.catalog.Operators {
		for _, name := range functions {
			if strings.Contains(text, symbol) {
				calls = append(calls, sqltext.Call{Name: sqltext.Name{Name: name}, Args: 2})
			}
		}
	}
	return calls
}

func (r *reading) table(t *catalog.Table, direct bool) error {
	if t.IsView {
		return r.view(t)
	}
	if t.HasPolicy && !r.tracker.allows(t.Schema, t.Name) {
		return fmt.Errorf("table %q has a row policy; if the key covers what that depends on, add it to Options.Allow", t.Name)
	}
	w := t.Watch
	for ancestor := t; w == nil && len(ancestor.Parents) > 0; {
		ancestor = ancestor.Parents[0]
		w = ancestor.Watch
		direct = false
	}
	if w == nil {
		return fmt.Errorf("it reads %q, which is not in Options.Tables", t.Name)
	}
	if err := r.catalog.CheckWatch(w); err != nil {
		return err
	}
	_, again := r.direct[w]
	r.direct[w] = direct && !again
	return nil
}

func (r *reading) view(t *catalog.Table) error {
	if t.Definition == "" {
		return fmt.Errorf("the definition of view %q is hidden; the user needs the SHOW VIEW privilege", t.Name)
	}
	path := r.catalog.Path
	if r.catalog.ViewsUseOwnSchema {
		path = []string{t.Schema}
	}
	query, err := sqltext.Parse(t.Definition, r.catalog.Syntax)
	if err == nil {
		err = r.expand(t.Definition, query, path)
	}
	if err != nil {
		return fmt.Errorf("view %q: %w", t.Name, err)
	}
	return nil
}

func (r *reading) expand(definition string, query sqltext.Query, path []string) error {
	key := strings.Join(path, ".") + " " + definition
	if r.expanded[key] {
		return nil
	}
	r.expanded[key] = true
	return r.follow(definition, query, path, false)
}

// call fails unless every function that the call may mean is known to depend on its arguments alone.
func (r *reading) call(call sqltext.Call) error {
	name := strings.ToLower(call.Name.Name)
	if r.tracker.allows(call.Schema, name) {
		return nil
	}
	minArgs, builtin := r.catalog.Builtins[name]
	builtin = builtin && (call.Schema == "" || call.Schema == r.catalog.BuiltinSchema)
	safe := !builtin || call.Args >= minArgs
	known := builtin
	for _, f := range r.catalog.Functions[name] {
		if call.Schema == "" || strings.EqualFold(call.Schema, f.Schema) {
			known = true
			safe = safe && (r.tracker.allows(f.Schema, name) || r.isImmutable(f))
		}
	}
	if !safe || !known {
		return fmt.Errorf("it uses %q, which may read tables, the session or the clock; "+
			"if the key or a TTL covers that, add it to Options.Allow", call.Name)
	}
	return nil
}

// isImmutable reports whether f is declared immutable, and its body agrees. PostgreSQL does not check that.
func (r *reading) isImmutable(f catalog.Function) bool {
	if !f.Immutable {
		return false
	}
	query, err := sqltext.ParseFunction(f.Body)
	readsTable := slices.ContainsFunc(query.Tables, func(name sqltext.Name) bool { return !query.Defines(name) })
	return err == nil && !readsTable && r.expand(f.Body, query, r.catalog.Path) == nil
}

func (tr *Tracker) allows(schema, name string) bool {
	return tr.allowed[strings.ToLower(name)] || tr.allowed[strings.ToLower(schema+"."+name)]
}
