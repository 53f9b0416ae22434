package sqllog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gencache/gencache/internal/sql/sqltext"
)

// A reading finds the watched tables that one query reads, through views and functions too.
type reading struct {
	log     *Log
	catalog *catalog
	// direct has the watches that the query reads. The value is true if it names the table once, and reads it in no
	// other way; only then can a narrowing hold.
	direct   map[*watch]bool
	expanded map[string]bool // the definitions that were followed already
}

// reads returns the watches that a query depends on, or the reason why depending on them would not be enough. Names
// without a schema are looked for in path.
func (l *Log) reads(c *catalog, text string, path []string) (map[*watch]bool, error) {
	for _, schema := range path {
		if !slices.Contains(c.schemas, schema) {
			return nil, fmt.Errorf("its connection uses schema %q, which has no watched table", schema)
		}
	}
	query, err := sqltext.Parse(text, l.dialect.syntax())
	if err != nil {
		return nil, err
	}
	r := reading{log: l, catalog: c, direct: map[*watch]bool{}, expanded: map[string]bool{}}
	return r.direct, r.follow(text, query, path, !query.ReusesWith())
}

func (r *reading) follow(text string, query sqltext.Query, path []string, direct bool) error {
	for _, name := range query.Tables {
		// A name that WITH defines may still mean the table, in another part of the query.
		if t := r.catalog.find(name, path, r.log.dialect.syntax() != sqltext.Postgres); t != nil {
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
		if slices.ContainsFunc(r.catalog.functions[strings.ToLower(field)], func(f function) bool { return f.takesRow }) {
			calls = append(calls, sqltext.Call{Name: sqltext.Name{Name: field}, Args: 1})
		}
	}
	for symbol, functions := range r.catalog.operators {
		for _, name := range functions {
			if strings.Contains(text, symbol) {
				calls = append(calls, sqltext.Call{Name: sqltext.Name{Name: name}, Args: 2})
			}
		}
	}
	return calls
}

func (r *reading) table(t *table, direct bool) error {
	if t.isView {
		return r.view(t)
	}
	if t.hasPolicy && !r.log.allows(t.schema, t.name) {
		return fmt.Errorf("table %q has a row policy; if the key covers what that depends on, add it to Options.Allow", t.name)
	}
	w := r.catalog.watchOf(t)
	for ancestor := t; w == nil && len(ancestor.parents) > 0; {
		ancestor = ancestor.parents[0]
		w, direct = r.catalog.watchOf(ancestor), false
	}
	if w == nil {
		return fmt.Errorf("it reads %q, which is not in Options.Tables", t.name)
	}
	if err := r.log.checkWatch(w); err != nil {
		return err
	}
	_, again := r.direct[w]
	r.direct[w] = direct && !again
	return nil
}

func (r *reading) view(t *table) error {
	if t.definition == "" {
		return fmt.Errorf("the definition of view %q is hidden; the user needs the SHOW VIEW privilege", t.name)
	}
	// PostgreSQL has written the definition for the log's own search path.
	path := r.catalog.Path
	if r.log.dialect.syntax() != sqltext.Postgres {
		path = []string{t.schema}
	}
	query, err := sqltext.Parse(t.definition, r.log.dialect.syntax())
	if err == nil {
		err = r.expand(t.definition, query, path)
	}
	if err != nil {
		return fmt.Errorf("view %q: %w", t.name, err)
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
	if r.log.allows(call.Schema, name) {
		return nil
	}
	minArgs, builtin := r.catalog.builtins[name]
	builtin = builtin && (call.Schema == "" || call.Schema == "pg_catalog")
	safe, known := !builtin || call.Args >= minArgs, builtin
	for _, f := range r.catalog.functions[name] {
		if call.Schema == "" || strings.EqualFold(call.Schema, f.schema) {
			known = true
			safe = safe && (r.log.allows(f.schema, name) || r.isImmutable(f))
		}
	}
	if !safe || !known {
		return fmt.Errorf("it uses %q, which may read tables, the session or the clock; "+
			"if the key or a TTL covers that, add it to Options.Allow", call.Name)
	}
	return nil
}

// isImmutable reports whether f is declared immutable, and its body agrees. PostgreSQL does not check that.
func (r *reading) isImmutable(f function) bool {
	if !f.immutable {
		return false
	}
	query, err := sqltext.ParseFunction(f.body)
	readsTable := slices.ContainsFunc(query.Tables, func(name sqltext.Name) bool { return !query.Defines(name) })
	return err == nil && !readsTable && r.expand(f.body, query, r.catalog.Path) == nil
}

func (l *Log) allows(schema, name string) bool {
	return l.allowed[strings.ToLower(name)] || l.allowed[strings.ToLower(schema+"."+name)]
}
