package track

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqltext"
	"github.com/gencache/gencache/internal/validity/touch"
)

// A planner makes one plan. It goes on after the first error, because the plan's other fields count even then.
type planner struct {
	tracker *Tracker
	catalog *catalog.Catalog
	plan    *Plan

	followed map[definition]bool
	effects  effects
	tables   map[string]bool          // for Plan.Tables
	masks    map[string]touch.Columns // for Plan.scopes, by name
	columns  map[*catalog.Table]map[string]*catalog.Column

	usesTimeOfDay, usesDate bool // on MySQL
}

// A place is where a text stands: in the query itself, or in a definition that the query leads to.
type place struct {
	within    string   // how an error names it; empty for the query itself
	path      []string // the schemas in which its names are looked for
	vouched   bool     // Options.Allow covers its use of the clock and the session
	function  bool     // it is the body of a function, in which a name may be a variable
	immutable bool     // that function is said to depend on its arguments alone
	unclear   bool     // see [sqltext.Query]
}

// A definition identifies a text that has been followed.
type definition struct {
	text, path         string
	vouched, immutable bool
}

func newPlanner(tr *Tracker, c *catalog.Catalog, p *Plan) *planner {
	return &planner{
		tracker:  tr,
		catalog:  c,
		plan:     p,
		followed: map[definition]bool{},
		effects:  effects{catalog: c},
		tables:   map[string]bool{},
		masks:    map[string]touch.Columns{},
		columns:  map[*catalog.Table]map[string]*catalog.Column{},
	}
}

func (pl *planner) run(q *sqltext.Query) {
	p := pl.plan
	p.takesTimes = p.syntax == sqltext.Postgres
	top := place{path: p.path}
	pl.query(q, top)
	if pl.usesTimeOfDay && pl.usesDate {
		pl.needsAllow(top, "current_date", "the server supplies where a TIME is used as a date")
	}
	p.Tables = slices.Sorted(maps.Keys(pl.tables))
	p.scopes = []touch.Scope{touch.NewScope(catalog.SchemaScope)}
	for _, name := range slices.Sorted(maps.Keys(pl.masks)) {
		p.scopes = append(p.scopes, newScope(name, pl.masks[name]))
	}
}

// fail keeps the first reason for which the query is not tracked.
func (pl *planner) fail(at place, err error) {
	if at.unclear {
		err = sqltext.ErrUnclear
	}
	switch {
	case pl.plan.Err != nil:
	case at.within == "":
		pl.plan.Err = err
	default:
		pl.plan.Err = fmt.Errorf("%s: %w", at.within, err)
	}
}

// needsAllow fails unless the user has vouched for name.
func (pl *planner) needsAllow(at place, name, why string) {
	if at.vouched || pl.tracker.allows("", name) {
		pl.plan.UsesAllow = true
		return
	}
	pl.fail(at, fmt.Errorf("it uses %q, which %s; if the key or a TTL covers the session and the clock, add it to Options.Allow", name, why))
}

// follow reads the definition of a view, a function, a policy or a virtual column, once.
func (pl *planner) follow(text string, at place) {
	key := definition{text, strings.Join(at.path, "\x00"), at.vouched, at.immutable}
	if pl.followed[key] {
		return
	}
	pl.followed[key] = true
	parse := sqltext.Parse
	if at.function {
		parse = sqltext.ParseFunction
	}
	switch q, err := parse(text, pl.catalog.Syntax); {
	case err != nil:
		pl.plan.Impure = true
		pl.fail(at, err)
	case q.Writes:
		pl.fail(at, errors.New("it writes or locks"))
	case q.Dynamic && !at.vouched:
		pl.fail(at, errors.New("it runs statements that its text does not show"))
	default:
		pl.query(q, at)
	}
}

// query adds all that one text reads.
func (pl *planner) query(q *sqltext.Query, at place) {
	at.unclear = q.Unclear
	tables := make([]*catalog.Table, len(q.Tables)) // nil for what is not sure to be a table
	for i, m := range q.Tables {
		tables[i] = pl.mention(m, at)
	}
	proofs := pl.prove(q, tables)
	masks := newMasks(pl, q, at)
	for i, t := range tables {
		if t != nil {
			pl.read(t, masks.of(t, q.Tables[i]), proofs[i])
		}
	}
	pl.calls(q, at)
}

// mention returns the watched table that m names. If it names something else, it follows that, and returns nil.
func (pl *planner) mention(m sqltext.Mention, at place) *catalog.Table {
	c := pl.catalog
	t := c.Find(m.Name, at.path, c.NamesIgnoreCase)
	switch {
	case m.IsWith && (t == nil || c.Syntax != sqltext.MySQL):
		return nil
	case at.immutable:
		pl.fail(at, fmt.Errorf("it is declared immutable, but reads %q", m.Name))
		return nil
	case t == nil && at.vouched && (isServers(m.Name) || pl.mayBeVariable(m.Name, at)):
		return nil
	case t == nil:
		pl.tables[strings.ToLower(m.Name.Name)] = true
		pl.fail(at, unwatchedError{fmt.Errorf("it reads %q, which is not in Options.Tables", m.Name)})
		return nil
	}
	pl.tables[strings.ToLower(t.Name)] = true
	if t.IsView {
		pl.view(t, at)
		return nil
	}
	if _, err := findWatch(c, t); err != nil {
		pl.fail(at, err)
		return nil
	}
	if t.HasPolicy {
		pl.policies(t, at)
	}
	if m.IsWith { // MySQL and MariaDB differ in which of the two it means
		pl.read(t, pl.mask(t, at, allColumns), nil)
		return nil
	}
	return t
}

// isServers reports whether a name is that of one of the server's own tables, which describe the session.
func isServers(name sqltext.Name) bool {
	return strings.HasPrefix(name.String(), "pg_") || strings.EqualFold(name.Schema, "information_schema")
}

// mayBeVariable reports whether a name that is not in the catalog is sure to be no table, such as that of a cursor.
func (pl *planner) mayBeVariable(name sqltext.Name, at place) bool {
	isUnread := func(schema string) bool {
		return !slices.Contains(pl.catalog.Schemas, schema) && schema != "" && schema != "$user" && !strings.HasPrefix(schema, "pg_")
	}
	return at.function && name.Schema == "" && !slices.ContainsFunc(at.path, isUnread)
}

// findWatch returns the watch that reports every change to t: its own, or that of a table which it is a part of.
func findWatch(c *catalog.Catalog, t *catalog.Table) (*catalog.Watch, error) {
	w := watchOf(t)
	if w == nil {
		return nil, unwatchedError{fmt.Errorf("it reads %q, which is not in Options.Tables", t.Name)}
	}
	if err := c.CheckWatch(w); err != nil {
		return nil, unwatchedError{err}
	}
	return w, nil
}

func watchOf(t *catalog.Table) *catalog.Watch {
	for t.Watch == nil && len(t.Parents) > 0 {
		t = t.Parents[0]
	}
	return t.Watch
}

// read adds one mention of a watched table.
func (pl *planner) read(t *catalog.Table, mask touch.Columns, proofs []proof) {
	w := watchOf(t)
	pl.masks[w.AllRowsScope()] |= mask
	if len(proofs) == 0 {
		pl.masks[w.Scope()] |= mask
		return
	}
	for i := range proofs {
		proofs[i].name(w, mask)
	}
	pl.plan.narrowed = append(pl.plan.narrowed, narrowed{t, newScope(w.Scope(), mask), proofs})
}

// definedIn returns the place of a definition in a schema.
func (pl *planner) definedIn(schema, within string, outer place) place {
	at := place{within: within, path: pl.catalog.Path, vouched: outer.vouched}
	if pl.catalog.ViewsUseOwnSchema {
		at.path = []string{schema}
	}
	if outer.within != "" {
		at.within = outer.within
	}
	return at
}

func (pl *planner) view(t *catalog.Table, outer place) {
	switch {
	case t.Definition != "":
		pl.follow(t.Definition, pl.definedIn(t.Schema, fmt.Sprintf("view %q", t.Name), outer))
	case pl.catalog.Syntax == sqltext.MySQL:
		pl.plan.Impure = true
		pl.fail(outer, fmt.Errorf("the definition of view %q is hidden; the user needs the SHOW VIEW privilege", t.Name))
	default:
		pl.plan.Impure = true
		pl.fail(outer, fmt.Errorf("the definition of view %q cannot be read while a table is locked", t.Name))
	}
}

func (pl *planner) policies(t *catalog.Table, outer place) {
	if !outer.vouched && !pl.tracker.allows(t.Schema, t.Name) {
		pl.fail(outer, fmt.Errorf("table %q has a row policy; if the key covers what that depends on, add it to Options.Allow", t.Name))
	}
	pl.plan.UsesAllow = true
	at := pl.definedIn(t.Schema, fmt.Sprintf("a row policy of table %q", t.Name), outer)
	at.vouched = true
	for _, condition := range t.Policies {
		if condition == "" {
			pl.fail(at, errors.New("it cannot be read while a table is locked"))
		}
		pl.follow("SELECT "+condition, at)
	}
}
