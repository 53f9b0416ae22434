package track

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqltext"
)

const mayRead = "may read tables, the session or the clock"

// calls follows every function that a text may call.
func (pl *planner) calls(q *sqltext.Query, at place) {
	seen := map[sqltext.Call]bool{}
	for _, call := range q.Calls {
		if !seen[call] {
			seen[call] = true
			pl.call(call, at)
		}
	}
	for _, f := range hiddenCalls(pl.catalog, q) {
		pl.plan.Impure = pl.plan.Impure || pl.effects.ofFunction(f)
		pl.function(f, at)
	}
	pl.clockInTypes(q, at)
}

// call fails unless every function that the call may mean depends on its arguments alone, or is vouched for.
func (pl *planner) call(call sqltext.Call, at place) {
	name := strings.ToLower(call.Name.Name)
	at.vouched = at.vouched || pl.tracker.allows(call.Schema, name)
	pl.plan.Impure = pl.plan.Impure || pl.effects.ofCall(call)
	minArgs, isBuiltin := builtin(pl.catalog, call.Name)
	functions := usersFunctions(pl.catalog, call.Name)
	switch {
	case isBuiltin && minArgs == catalog.HasEffects:
		pl.fail(at, fmt.Errorf("it calls %q, which may write, lock or change the session", call.Name))
	case call.Bare, isBuiltin && call.Args < minArgs, !isBuiltin && len(functions) == 0:
		pl.needsAllow(at, call.String(), mayRead)
	case isBuiltin && minArgs > 0 && pl.catalog.Syntax == sqltext.SQLite: // a function of the time, which may be given 'now'
		pl.plan.takesTimes = true
	}
	if !call.Bare {
		for _, f := range functions {
			pl.function(f, at)
		}
	}
}

// function follows a user's function. The database does not check that an immutable one is so, which its body must
// bear out.
func (pl *planner) function(f catalog.Function, outer place) {
	outer.vouched = outer.vouched || pl.tracker.allows(f.Schema, f.Name)
	if !f.Immutable {
		pl.needsAllow(outer, f.Name, mayRead)
	}
	if f.Body == "" || !f.Immutable && !outer.vouched {
		return
	}
	at := pl.definedIn(f.Schema, fmt.Sprintf("function %q", f.Name), outer)
	at.function = true
	at.immutable = !at.vouched
	switch {
	case f.Path != nil:
		at.path = f.Path
	case pl.catalog.Syntax == sqltext.Postgres:
		at.path = pl.plan.path
		if outer.function {
			at.path = outer.path
		}
	}
	pl.follow(f.Body, at)
}

func builtin(c *catalog.Catalog, name sqltext.Name) (minArgs int, ok bool) {
	minArgs, ok = c.Builtins[strings.ToLower(name.Name)]
	return minArgs, ok && (name.Schema == "" || name.Schema == c.BuiltinSchema)
}

// usersFunctions returns all that a name may mean, whatever their arguments are.
func usersFunctions(c *catalog.Catalog, name sqltext.Name) (functions []catalog.Function) {
	for _, f := range c.Functions[strings.ToLower(name.Name)] {
		if name.Schema == "" || strings.EqualFold(name.Schema, f.Schema) {
			functions = append(functions, f)
		}
	}
	return functions
}

// hiddenCalls returns the functions that PostgreSQL may call for a text's fields, operators and casts. The types of
// expressions are not known, so it takes every operator of a symbol for the one that is meant.
func hiddenCalls(c *catalog.Catalog, q *sqltext.Query) (functions []catalog.Function) {
	for field := range q.Fields {
		for _, f := range c.Functions[strings.ToLower(field.Name)] {
			if f.TakesRow {
				functions = append(functions, f)
			}
		}
	}
	for symbol, behind := range c.Operators {
		for run := range q.Operators {
			if strings.Contains(run, symbol) {
				functions = append(functions, behind...)
				break
			}
		}
	}
	for _, cast := range c.Casts {
		named := slices.ContainsFunc(cast.Targets, func(name string) bool { return q.Words[name] })
		if cast.Implicit || named || cast.Targets == nil && len(q.Types) > 0 {
			functions = append(functions, cast.Function)
		}
	}
	// The order decides which of them an error names.
	slices.SortFunc(functions, func(a, b catalog.Function) int { return strings.Compare(a.Name, b.Name) })
	return functions
}

// MayHaveEffects reports whether calling a function of this name may write, lock or change the session. Reading the
// clock or a setting is no effect.
func (*Tracker) MayHaveEffects(c *catalog.Catalog, name sqltext.Name) bool {
	e := effects{catalog: c}
	return e.ofCall(sqltext.Call{Name: name})
}

// effects looks for effects through the bodies of functions.
type effects struct {
	catalog *catalog.Catalog
	seen    map[string]bool // the bodies that need no second look: they have none, or the answer is yes already
}

func (e *effects) ofCall(call sqltext.Call) bool {
	minArgs, isBuiltin := builtin(e.catalog, call.Name)
	functions := usersFunctions(e.catalog, call.Name)
	switch {
	case isBuiltin && minArgs == catalog.HasEffects:
		return true
	case call.Bare:
		return false
	}
	return !isBuiltin && len(functions) == 0 || slices.ContainsFunc(functions, e.ofFunction)
}

// ofFunction looks into a function that is declared free of effects, since it may call one that is not.
func (e *effects) ofFunction(f catalog.Function) bool {
	if !f.Stable || f.Body == "" || e.seen[f.Body] {
		return !f.Stable
	}
	if e.seen == nil {
		e.seen = map[string]bool{}
	}
	e.seen[f.Body] = true
	q, err := sqltext.ParseFunction(f.Body, e.catalog.Syntax)
	return err != nil || q.Writes || q.Dynamic || slices.ContainsFunc(q.Calls, e.ofCall) ||
		slices.ContainsFunc(hiddenCalls(e.catalog, q), e.ofFunction)
}

// clockInTypes looks for conversions that read the clock or the catalog.
func (pl *planner) clockInTypes(q *sqltext.Query, at place) {
	switch pl.catalog.Syntax {
	case sqltext.Postgres:
		if q.Types["timetz"] || q.Types["time"] && q.Words["with"] && q.Words["zone"] {
			pl.needsAllow(at, "timetz", "takes today's offset of the time zone")
		}
		for _, name := range slices.Sorted(maps.Keys(q.Types)) {
			if slices.Contains(catalogTypes, name) {
				pl.needsAllow(at, name, "looks a name up in the catalog")
			}
		}
	case sqltext.MySQL:
		passedOn := q.Renames || at.within != "" || slices.ContainsFunc(timeFunctions, func(name string) bool { return q.Operands[name] })
		pl.usesTimeOfDay = pl.usesTimeOfDay || q.Types["time"] || passedOn && callsAny(q, timeFunctions)
		pl.usesDate = pl.usesDate || q.Types["date"] || q.Types["datetime"] || q.Types["timestamp"] || q.Types["year"] ||
			callsAny(q, dateFunctions)
	}
}

var (
	catalogTypes = strings.Fields(`regclass regcollation regnamespace regoper regoperator regproc regprocedure regrole regtype`)

	// MySQL gives a TIME today's date wherever it needs one. These functions make a TIME, and those take a date.
	timeFunctions = strings.Fields(`maketime sec_to_time time timediff`)
	dateFunctions = strings.Fields(`add_months adddate convert_tz date date_add date_format date_sub datediff day dayname
		dayofmonth dayofweek dayofyear extract from_days from_unixtime last_day makedate month monthname quarter str_to_date
		subdate timestamp timestampadd timestampdiff to_char to_days to_seconds unix_timestamp week weekday weekofyear year yearweek`)
)

func callsAny(q *sqltext.Query, names []string) bool {
	return slices.ContainsFunc(q.Calls, func(call sqltext.Call) bool { return slices.Contains(names, sqltext.Lower(call.Name.Name)) })
}
