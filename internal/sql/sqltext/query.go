package sqltext

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// A Name is the name of a table or a function. Schema is empty if the query gives none.
type Name struct{ Schema, Name string }

func (n Name) String() string {
	if n.Schema == "" {
		return n.Name
	}
	return n.Schema + "." + n.Name
}

// A Call is a name followed by a parenthesis, which may also be a keyword such as IN. CURRENT_DATE, the literal 'now'
// and MySQL's variables are reported as calls without arguments.
type Call struct {
	Name
	Args int
}

// A Query is what the text of a query names.
type Query struct {
	Tables []Name   // what stands where a table may, once for each mention
	With   []string // the names that WITH defines, in lower case
	Calls  []Call
	Fields []string // the names that follow a dot; PostgreSQL reads t.f as f(t) if t has no such column
}

// Defines reports whether name may refer to a WITH query.
func (q *Query) Defines(name Name) bool {
	return name.Schema == "" && slices.Contains(q.With, Lower(name.Name))
}

// ReusesWith reports whether a WITH query is read more than once, as a recursive one is. The tables in it may then be
// joined with themselves.
func (q *Query) ReusesWith() bool {
	read := map[string]bool{}
	for _, name := range q.Tables {
		if q.Defines(name) {
			if read[Lower(name.Name)] {
				return true
			}
			read[Lower(name.Name)] = true
		}
	}
	return false
}

// Parse returns what text names. It fails unless every statement in it is a plain query.
func Parse(text string, syntax Syntax) (Query, error) { return parseBothWays(text, syntax, false) }

// ParseFunction is Parse for the body of a function in SQL or PL/pgSQL.
func ParseFunction(body string) (Query, error) { return parseBothWays(body, Postgres, true) }

// parseBothWays allows for the session's setting that says whether a backslash escapes a quote.
func parseBothWays(text string, syntax Syntax, function bool) (Query, error) {
	usual, err := parse(text, syntax, syntax == MySQL, function)
	if syntax == SQLite || !strings.Contains(text, `\`) {
		return usual, err
	}
	other, otherErr := parse(text, syntax, syntax != MySQL, function)
	switch {
	case errors.Is(otherErr, errUnclosed):
		return usual, err
	case errors.Is(err, errUnclosed):
		return other, otherErr
	case err != nil || otherErr != nil || reflect.DeepEqual(usual, other):
		return usual, errors.Join(err, otherErr)
	}
	return Query{
		Tables: append(usual.Tables, other.Tables...),
		With:   usual.With,
		Calls:  append(usual.Calls, other.Calls...),
		Fields: append(usual.Fields, other.Fields...),
	}, nil
}

// A level is the state inside one pair of parentheses.
type level struct {
	start      int  // the index of its first token
	call       int  // the index in Query.Calls of the call whose arguments these are, or -1
	inFrom     bool // in a FROM clause, where a comma is followed by a table
	inWith     bool // in a WITH clause, where a comma is followed by a new name
	fromIsWord bool // in EXTRACT(... FROM ...) and its like, where no table follows
}

type parser struct {
	Query
	tokens     Tokens
	syntax     Syntax
	function   bool
	levels     []level
	wantsTable bool // the next token stands where a table may
	afterTable int  // the index that follows the last table
	opensCall  int  // the index of the parenthesis that follows the last call
}

func parse(text string, syntax Syntax, backslashEscapes, function bool) (Query, error) {
	tokens, err := split(text, syntax, backslashEscapes)
	if err != nil {
		return Query{}, err
	}
	p := parser{tokens: tokens, syntax: syntax, function: function, levels: []level{{call: -1}}, afterTable: -1, opensCall: -1}
	for i := 0; i < len(tokens) && err == nil; {
		i, err = p.step(i)
	}
	return p.Query, err
}

func (p *parser) level() *level { return &p.levels[len(p.levels)-1] }

// step consumes the token at i and any that belong with it, and returns the index of the next.
func (p *parser) step(i int) (next int, err error) {
	t := p.tokens[i]
	wantsTable := p.wantsTable
	p.wantsTable = false
	if err := p.checkStatement(i); err != nil {
		return 0, err
	}
	switch {
	case t.Is("(", "["):
		p.open(i, wantsTable)
	case t.Is(")", "]"):
		p.close(i)
	case t.Is(";"):
		p.levels = []level{{start: i + 1, call: -1}}
	case t.Is(","):
		p.wantsTable = p.level().inFrom
		p.countArgument(i)
	case p.keyword(i, wantsTable):
	case t.IsName(), t.Kind == String && wantsTable && p.syntax == SQLite:
		return p.name(i, wantsTable), nil
	case wantsTable:
		return 0, fmt.Errorf("%q stands where a table should", t.Text)
	case t.Kind == String:
		p.literal(t)
	case t.Kind == Parameter && p.syntax == MySQL:
		p.addBareCall(t.Text)
	}
	return i + 1, nil
}

// checkStatement fails at the first sign that a statement is not a query.
func (p *parser) checkStatement(i int) error {
	t, previous := p.tokens[i], p.tokens.At(i-1)
	var other bool
	switch {
	case p.function:
		other = t.Is("execute")
	case len(p.levels) == 1 && i == p.level().start:
		other = !t.Is("select", "with", "values", "table", "(", ";")
	case !previous.Is(".", "as"):
		other = t.Is("into", "delete") || t.Is("update") && !previous.Is("for", "key") ||
			t.Is("locked") && previous.Is("skip")
	}
	if other {
		return fmt.Errorf("it is not a plain query: it has %s", strings.ToUpper(t.Text))
	}
	return nil
}

func (p *parser) open(i int, wantsTable bool) {
	inner := level{start: i + 1, call: -1, inFrom: wantsTable}
	inner.fromIsWord = p.tokens.At(i-1).Is("extract", "substring", "substr", "mid", "trim", "overlay")
	if i == p.opensCall {
		inner.call = len(p.Calls) - 1
	}
	p.levels = append(p.levels, inner)
	p.wantsTable = wantsTable
}

func (p *parser) close(i int) {
	if i > p.level().start {
		p.countArgument(i)
	}
	if len(p.levels) > 1 {
		p.levels = p.levels[:len(p.levels)-1]
	}
}

// countArgument counts the argument that ends before i.
func (p *parser) countArgument(i int) {
	// SQLite's 'subsec' is a modifier that may stand in for the time, which then is now.
	last := p.tokens[max(i-1, 0)]
	if call := p.level().call; call >= 0 && (last.Kind != String || !strings.HasPrefix(Lower(last.Text), "subsec")) {
		p.Calls[call].Args++
	}
}

// keyword consumes the token at i if it decides where tables stand.
func (p *parser) keyword(i int, wantsTable bool) bool {
	t, previous, following := p.tokens[i], p.tokens.At(i-1), p.tokens.At(i+1)
	level := p.level()
	switch {
	case t.Kind != Word, p.isField(i):
		return false
	case t.Is("join", "order", "group") && previous.Is("for"): // MySQL's USE INDEX FOR JOIN (...)
	case t.Is("from"):
		comparison := previous.Is("distinct") && p.tokens.At(i-2).Is("is", "not")
		if !comparison && !level.fromIsWord {
			level.inFrom, p.wantsTable = true, true
		}
	case t.Is("join"), t.Is("table") && !previous.Is("as"):
		p.wantsTable = true
	case t.Is("straight_join") && p.syntax == MySQL:
		p.wantsTable = level.inFrom
	case t.Is("in") && p.syntax == SQLite: // x IN t
		p.wantsTable = !following.Is("(")
	case t.Is("with") && i == level.start:
		level.inFrom, level.inWith = false, true
	case t.Is("select", "where", "group", "having", "order", "limit", "union"),
		t.Is("values") && following.Is("(", "row"), // PostgreSQL also allows it as a name
		t.Is("window") && following.IsName() && p.tokens.At(i+2).Is("as"):
		level.inFrom, level.inWith, level.fromIsWord = false, false, false
	case wantsTable && t.Is("only", "lateral") && (p.syntax == Postgres || following.Is("(")):
		p.wantsTable = true
	case wantsTable && t.Is("rows") && following.Is("from"), wantsTable && t.Is("dual") && p.syntax == MySQL:
	default:
		return false
	}
	return true
}

// isField reports whether the token at i follows a dot that is no decimal point.
func (p *parser) isField(i int) bool {
	return p.tokens.At(i-1).Is(".") && p.tokens.At(i-2).Kind != Number
}

// name consumes a name with its qualifiers, and returns the index of the next token.
func (p *parser) name(i int, wantsTable bool) (next int) {
	name := Name{Name: p.tokens[i].Text}
	for next = i + 1; p.tokens.At(next).Is(".") && p.tokens.At(next+1).IsName(); next += 2 {
		name = Name{name.Name, p.tokens[next+1].Text}
	}
	previous := p.tokens.At(i - 1)
	switch parenthesis := p.tokens.At(next).Is("("); {
	case p.level().inWith && previous.Is("with", "recursive", ","):
		p.With = append(p.With, Lower(name.Name))
	case parenthesis && !p.isAliasOrType(i):
		p.Calls, p.opensCall = append(p.Calls, Call{Name: name}), next
	case wantsTable:
		p.Tables, p.afterTable = append(p.Tables, name), next
	case name.Schema != "" || p.isField(i):
		p.Fields = append(p.Fields, name.Name)
	case p.syntax == SQLite && p.tokens[i].Kind == Quoted: // SQLite takes "now" for a string if no column is so named
		p.literal(p.tokens[i])
	case p.readsSessionOrClock(i):
		p.addBareCall(Lower(name.Name))
	}
	return next
}

// isAliasOrType reports whether the name at i, which a parenthesis follows, is an alias with its columns or a type
// with its length.
func (p *parser) isAliasOrType(i int) bool {
	previous := p.tokens.At(i - 1)
	cast := previous.Is(":") && p.tokens.At(i-2).Is(":")
	return cast || previous.Is("as") || i == p.afterTable || p.level().inFrom && previous.Is(")", "ordinality")
}

// readsSessionOrClock reports whether the word at i is a function that needs no parentheses.
func (p *parser) readsSessionOrClock(i int) bool {
	t := p.tokens[i]
	switch {
	case p.tokens.At(i-1).Is("as", "@"):
		return false
	case t.Is("current_date", "current_time", "current_timestamp"):
		return true
	case p.syntax == SQLite:
		return false
	case t.Is("localtime", "localtimestamp", "current_user", "current_role"):
		return true
	case p.syntax == Postgres:
		return t.Is("user", "session_user", "system_user", "current_schema", "current_catalog")
	}
	return t.Is("utc_date", "utc_time", "utc_timestamp", "sysdate") ||
		t.Is("next", "previous") && p.tokens.At(i+1).Is("value")
}

var relativeTime = regexp.MustCompile(`(?i)^[\s\d:]*(now|today|tomorrow|yesterday)[\s\d:+-]*$`)

// literal reports a string that the database reads as the present time.
func (p *parser) literal(t Token) {
	switch p.syntax {
	case Postgres:
		if match := relativeTime.FindStringSubmatch(t.Text); match != nil {
			p.addBareCall(Lower(match[1]))
		}
	case SQLite:
		if strings.EqualFold(t.Text, "now") {
			p.addBareCall("now")
		}
	}
}

func (p *parser) addBareCall(name string) { p.Calls = append(p.Calls, Call{Name: Name{Name: name}}) }
