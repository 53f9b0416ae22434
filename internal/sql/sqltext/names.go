package sqltext

import (
	"errors"
	"fmt"
	"strings"
)

// A level is the state inside one pair of brackets.
type level struct {
	start      int      // the index of its first token
	call       int      // the index in Query.Calls of the call whose arguments these are, or -1
	inFrom     bool     // in a FROM clause, where a comma is followed by a table
	fromIsWord bool     // in EXTRACT(... FROM ...) and its like, where no table follows
	isJoin     bool     // it stands where a table may, and is no subquery
	star       bool     // a SELECT * takes every column of the tables that follow
	with       []string // the WITH queries that it has made visible
}

// A nameFinder is the first pass. It follows just enough of the grammar to know where a table may stand.
type nameFinder struct {
	*source
	*Query
	function bool

	levels     []level
	wantsTable bool // the next token stands where a table may
	aliasAt    int  // the index of the last table's alias
	opensCall  int  // the index of the parenthesis that follows the last call

	mentionAt map[int]int    // the index in Query.Tables, by that of the first token
	definedAt map[int]bool   // the tokens that are the names of WITH queries
	visibleAt map[int]string // the WITH query that becomes visible at a closing parenthesis
	visible   map[string]int // how many WITH queries of each name are visible now

	aliases    map[string]bool // on MySQL, the names that follow AS, in lower case
	wholeRows  map[string]bool // the aliases, in lower case, that may stand for a whole row
	allColumns bool            // the query may read any column of any table
}

func newNameFinder(s *source, function bool) *nameFinder {
	return &nameFinder{
		source: s,
		Query: &Query{
			Words:     map[string]bool{},
			Operands:  map[string]bool{},
			Fields:    map[Name]bool{},
			Operators: map[string]bool{},
			Types:     map[string]bool{},
		},
		function:  function,
		levels:    []level{{call: -1}},
		aliasAt:   -1,
		opensCall: -1,
		mentionAt: map[int]int{},
		definedAt: map[int]bool{},
		visibleAt: map[int]string{},
		visible:   map[string]int{},
		aliases:   map[string]bool{},
		wholeRows: map[string]bool{},
	}
}

func (f *nameFinder) run() (err error) {
	for i := 0; i < len(f.tokens); {
		if err := f.checkStatement(i); err != nil {
			return err
		}
		if i, err = f.step(i); err != nil {
			return err
		}
	}
	f.findWords()
	if f.syntax == Postgres {
		f.findOperators()
	}
	for alias := range f.aliases {
		f.Renames = f.Renames || f.Operands[alias]
	}
	for i, m := range f.Tables {
		if f.allColumns || f.wholeRows[strings.ToLower(m.Alias)] {
			f.Tables[i].AllColumns = true
		}
	}
	return nil
}

func (f *nameFinder) level() *level { return &f.levels[len(f.levels)-1] }

// checkStatement fails at the first sign that a statement writes, locks, or is no query at all.
func (f *nameFinder) checkStatement(i int) error {
	t := f.tokens[i]
	previous := f.tokens.At(i - 1)
	following := f.tokens.At(i + 1)
	locks := t.Is("update", "share") && previous.Is("for", "key") || t.Is("share") && previous.Is("in") && following.Is("mode")
	writes := t.Is("update", "delete") || t.Is("insert", "replace", "merge") && following.Is("into")
	first := len(f.levels) == 1 && i == f.level().start
	switch {
	case f.function:
		f.Writes = f.Writes || locks || writes || t.Is("insert") && !following.Is("(")
		f.Dynamic = f.Dynamic || t.Is("execute", "call")
	case locks:
		return errors.New("it is not a plain query: it locks rows")
	case first && t.Kind != Word && !t.Is("(", ";"), t.Is(`\`):
		return errors.New("it is not a plain query")
	case first && !t.Is("select", "with", "values", "table", "(", ";"), writes, t.Is("into", "sql_calc_found_rows"):
		return fmt.Errorf("it is not a plain query: it has %s", strings.ToUpper(t.Text))
	}
	return nil
}

// step consumes the token at i and any that belong with it, and returns the index of the next.
func (f *nameFinder) step(i int) (next int, err error) {
	t := f.tokens[i]
	wantsTable := f.wantsTable
	f.wantsTable = false
	switch {
	case t.Is("(", "["):
		f.open(i, wantsTable)
	case t.Is(")", "]"):
		f.close(i)
	case t.Is(";"):
		f.levels = append(f.levels[:0], level{start: i + 1, call: -1})
		f.visible = map[string]int{}
	case t.Is(","):
		f.wantsTable = f.level().inFrom
		f.countArgument(i)
	case f.definedAt[i], t.Kind == Word && f.keyword(i, wantsTable):
	case t.IsName(), wantsTable && f.mayName(i):
		return f.name(i, wantsTable), nil
	case wantsTable && f.function:
		f.Dynamic = true
	case wantsTable:
		return 0, errors.New("something else than a name stands where a table should")
	case t.Is("*"):
		f.star(i)
	case t.Kind == String:
		f.literal(t)
	case t.Kind == Parameter:
		f.addBareCall(t.Text)
	}
	return i + 1, nil
}

func (f *nameFinder) open(i int, wantsTable bool) {
	inner := level{start: i + 1, call: -1, inFrom: wantsTable}
	inner.fromIsWord = f.tokens.At(i-1).Is("extract", "substring", "substr", "mid", "trim", "overlay")
	if wantsTable && !f.tokens.At(i+1).Is("select", "with") {
		inner.isJoin = true
		inner.star = f.level().star
	}
	if i == f.opensCall {
		inner.call = len(f.Calls) - 1
	}
	f.levels = append(f.levels, inner)
	f.wantsTable = wantsTable
}

func (f *nameFinder) close(i int) {
	if len(f.levels) == 1 {
		return
	}
	inner := *f.level()
	if i > inner.start {
		f.countArgument(i)
	}
	for _, name := range inner.with {
		f.visible[name]--
	}
	f.levels = f.levels[:len(f.levels)-1]
	if name, ok := f.visibleAt[i]; ok {
		f.show(name)
	}
	// The alias of a join stands for the columns of all its tables. A list of VALUES has none.
	if _, next := f.alias(i + 1); inner.isJoin && next > i+1 && !f.tokens[inner.start].Is("values") {
		f.allColumns = true
	}
}

// countArgument counts the argument that ends before i.
func (f *nameFinder) countArgument(i int) {
	// SQLite's 'subsec' is a modifier that may stand in for the time, which then is now.
	last := f.tokens.At(i - 1)
	isModifier := f.syntax == SQLite && strings.HasPrefix(Lower(last.Text), "subsec")
	if call := f.level().call; call >= 0 && !isModifier {
		f.Calls[call].Args++
	}
}

// keyword consumes the word at i if it decides where tables stand.
func (f *nameFinder) keyword(i int, wantsTable bool) bool {
	t := f.tokens[i]
	following := f.tokens.At(i + 1)
	level := f.level()
	switch {
	case t.Is("join", "order", "group") && f.tokens.At(i-1).Is("for"): // MySQL's USE INDEX FOR JOIN (...)
	case t.Is("from"):
		if f.isFrom(i) && !level.fromIsWord {
			level.inFrom = true
			f.wantsTable = true
		}
	case t.Is("join", "table"):
		f.wantsTable = true
	case t.Is("straight_join") && f.syntax == MySQL:
		f.wantsTable = level.inFrom
	case t.Is("in") && f.syntax == SQLite: // x IN t
		f.wantsTable = !following.Is("(")
	case t.Is("with") && (i == level.start || f.function && !level.inFrom):
		level.inFrom = false
		f.with(i)
	case t.Is("select"):
		level.star = false
		fallthrough
	case t.Is("where", "group", "having", "order", "limit", "union"),
		t.Is("values") && following.Is("(", "row"), // PostgreSQL also allows it as a name
		t.Is("window") && f.startsLateClause(i):
		level.inFrom = false
		level.fromIsWord = false
		f.Ordered = f.Ordered || t.Is("order") && len(f.levels) == 1
	case wantsTable && t.Is("only", "lateral") && (f.syntax == Postgres || following.Is("(")):
		f.wantsTable = true
	case wantsTable && t.Is("rows") && following.Is("from"), wantsTable && t.Is("dual") && f.syntax == MySQL:
	default:
		return false
	}
	return true
}

// with looks ahead for the names that the WITH at i defines. Unless it is recursive, a name means a table until its
// own definition has ended.
func (f *nameFinder) with(i int) {
	recursive := f.syntax == SQLite
	if f.tokens.At(i+1).Is("recursive") && !f.tokens.At(i+2).Is("as", "(") {
		recursive = true
		i++
	}
	for f.mayName(i + 1) {
		body := i + 2
		if f.tokens.At(body).Is("(") {
			f.Renames = true
			body = f.after(body)
		}
		if !f.tokens.At(body).Is("as") {
			return
		}
		for range 3 { // AS NOT MATERIALIZED
			if f.tokens.At(body).IsName() {
				body++
			}
		}
		if !f.tokens.At(body).Is("(") {
			return
		}
		f.definedAt[i+1] = true
		if name := f.withName(f.tokens[i+1].Text); recursive {
			f.show(name)
		} else {
			f.visibleAt[f.closing[body]] = name
		}
		if i = f.afterSearchAndCycle(f.after(body)); !f.tokens.At(i).Is(",") {
			return
		}
	}
}

// afterSearchAndCycle skips PostgreSQL's SEARCH ... SET name and CYCLE ... USING name, which may follow a WITH query.
func (f *nameFinder) afterSearchAndCycle(i int) int {
	for _, clause := range [][2]string{{"search", "set"}, {"cycle", "using"}} {
		if !f.tokens.At(i).Is(clause[0]) {
			continue
		}
		for i < len(f.tokens) && !f.tokens[i].Is(clause[1], "(", ")", ";") {
			i++
		}
		i += 2
	}
	return i
}

// withName returns the form in which the names of WITH queries are compared.
func (f *nameFinder) withName(name string) string {
	if f.syntax == Postgres {
		return name
	}
	return Lower(name)
}

// show makes a WITH query visible until the present level ends.
func (f *nameFinder) show(name string) {
	f.visible[name]++
	f.level().with = append(f.level().with, name)
}

// name consumes a name with its qualifiers, and returns the index of the next token.
func (f *nameFinder) name(i int, wantsTable bool) (next int) {
	name, next := f.qualifiedName(i)
	parenthesis := f.tokens.At(next).Is("(")
	switch {
	case f.isType(i):
		f.Types[Lower(name.Name)] = true
	case parenthesis && f.isAlias(i):
		f.Renames = true
	case parenthesis:
		f.opensCall = next
		f.Calls = append(f.Calls, Call{Name: name})
	case wantsTable:
		f.mention(name, i, next)
	case f.isAlias(i):
	case f.readsSequence(i, next):
		f.addBareCall("nextval")
	case name.Schema != "" || f.isField(i):
		f.Fields[name] = true
	case f.readsSessionOrClock(i):
		f.addBareCall(Lower(name.Name))
	case f.syntax == SQLite && f.tokens[i].Kind == Quoted: // it takes "now" for a string if no column is so named
		f.literal(f.tokens[i])
	case f.syntax == Postgres && !f.tokens.At(next).Is("."):
		f.wholeRows[strings.ToLower(name.Name)] = true
	}
	if f.syntax == MySQL && !wantsTable {
		f.noteOperand(strings.ToLower(name.Name), i, next)
	}
	return next
}

// noteOperand notes the name from i to next, unless it or its call is a whole item of the outermost result or order.
func (f *nameFinder) noteOperand(name string, i, next int) {
	if f.tokens.At(next).Is("(") {
		next = f.after(next)
	}
	previous := f.tokens.At(i - 1)
	endsItem := next >= len(f.tokens) || f.tokens[next].Is(",", "as", "from", "asc", "desc", "limit", ";")
	switch {
	case previous.Is("as"):
		f.aliases[name] = true
	case len(f.levels) > 1 || !previous.Is("select", "distinct", "by", ",") || !endsItem:
		f.Operands[name] = true
	}
}

// mention notes the table whose name is the tokens from i to next.
func (f *nameFinder) mention(name Name, i, next int) {
	m := Mention{Name: name, Alias: name.Name}
	m.IsWith = name.Schema == "" && f.visible[f.withName(name.Name)] > 0
	alias, end := f.alias(next)
	if end > next {
		m.Alias = alias
		f.aliasAt = end - 1
	}
	// After a star or a list of partitions an alias may yet come. A parenthesis is a list of aliases for the columns.
	m.AllColumns = f.level().star || f.tokens.At(end).Is("*", "partition", "(") ||
		f.tokens.At(i-1).Is("table", "in") || f.tokens.At(i-2).Is("table", "only") || f.tokens.At(i-3).Is("table")
	f.mentionAt[i] = len(f.Tables)
	f.Tables = append(f.Tables, m)
}

// isType reports whether the name at i is the target of a cast, or the type of a literal such as DATE '2001-02-03'.
func (f *nameFinder) isType(i int) bool {
	previous := f.tokens.At(i - 1)
	function := f.tokens.At(f.level().start - 2)
	return previous.Is(":") && f.tokens.At(i-2).Is(":") ||
		previous.Is("as") && function.Is("cast") ||
		previous.Is(",") && function.Is("convert") && f.syntax == MySQL ||
		f.tokens[i].Is("date", "time", "timetz", "timestamp") && f.tokens.At(i+1).Kind == String && f.syntax != SQLite
}

// isAlias reports whether the name at i is being given to something. A parenthesis after it is then no call.
func (f *nameFinder) isAlias(i int) bool {
	previous := f.tokens.At(i - 1)
	return previous.Is("as") || i == f.aliasAt ||
		f.level().inFrom && previous.Is(")", "ordinality") && !f.followsTables(f.tokens[i]) && f.tokens.At(i+1).Is("(")
}

// readsSequence reports whether the tokens from i to next start one of MariaDB's ways to read a sequence.
func (f *nameFinder) readsSequence(i, next int) bool {
	last := Lower(f.tokens[next-1].Text)
	return f.syntax == MySQL && (next > i+1 && (last == "nextval" || last == "currval") ||
		f.tokens[i].Is("next", "previous") && f.tokens.At(next).Is("value"))
}

// readsSessionOrClock reports whether the word at i is a function that needs no parentheses.
func (s *source) readsSessionOrClock(i int) bool {
	t := s.tokens[i]
	switch {
	case t.Is("current_date", "current_time", "current_timestamp"):
		return true
	case s.syntax == SQLite:
		return false
	case t.Is("localtime", "localtimestamp", "current_user", "current_role"):
		return true
	case s.syntax == Postgres:
		return t.Is("user", "session_user", "system_user", "current_schema", "current_catalog")
	}
	return t.Is("utc_date", "utc_time", "utc_timestamp", "sysdate", "rownum")
}

// isWildcard reports whether the token at i is a star that stands for columns, and no multiplication.
func (s *source) isWildcard(i int) bool {
	return s.tokens[i].Is("*") && (s.isField(i) || s.tokens.At(i+1).Is("from", ",", "into"))
}

// star notes whose columns the star at i stands for, if any.
func (f *nameFinder) star(i int) {
	switch qualifier := f.tokens.At(i - 2); {
	case !f.isWildcard(i):
	case !f.isField(i):
		f.level().star = true
	case qualifier.IsName() && !f.followsTables(Token{Kind: Word, Text: qualifier.Text}):
		f.wholeRows[strings.ToLower(qualifier.Text)] = true
	default: // an expression, or an alias that was taken for a keyword
		f.allColumns = true
	}
}

// literal reports a string that the database may read as the present time.
func (f *nameFinder) literal(t Token) {
	if word := RelativeTime(t.Text, f.syntax); word != "" {
		f.addBareCall(word)
	}
}

func (f *nameFinder) addBareCall(name string) {
	f.Calls = append(f.Calls, Call{Name: Name{Name: name}, Bare: true})
}

// findWords notes every word, wherever it stands.
func (f *nameFinder) findWords() {
	for i, t := range f.tokens {
		switch {
		case t.Kind == Placeholder && f.syntax == Postgres: // @n is also the absolute value of n
			f.Words[strings.ToLower(t.Text[1:])] = true
		case f.mayName(i):
			f.Words[strings.ToLower(t.Text)] = true
		}
		switch {
		case t.Is("natural"):
			f.allColumns = true
			f.Renames = true
		case t.Is("union", "intersect", "except", "minus"):
			f.Renames = true
		case t.Is("limit", "offset", "fetch", "over", "rollup", "cube", "grouping"), t.Is("on") && f.tokens.At(i-1).Is("distinct"):
			f.Limited = true
		case f.syntax == MySQL && t.IsName() && !isASCII(t.Text):
			f.allColumns = true // which other letters it takes for the same depends on its version
		}
	}
}

func isASCII(text string) bool {
	return span(text, func(c byte) bool { return c < 0x80 }) == len(text)
}

// keywordOperators are the operators that PostgreSQL looks up for a keyword.
var keywordOperators = map[string]string{
	"like": "!~~", "ilike": "!~~*", "similar": "!~", "between": "<= >=", "in": "= <>",
	"case": "=", "distinct": "=", "natural": "=", "nullif": "=", "using": "=",
}

func (f *nameFinder) findOperators() {
	for i := 0; i < len(f.tokens); i++ {
		t := f.tokens[i]
		switch {
		case t.Kind == Word && keywordOperators[t.Text] != "":
			f.Operators[keywordOperators[t.Text]] = true
		case f.isOperator(i) && !f.isWildcard(i) && !f.tokens.At(i+1).Is(")"):
			for f.isOperator(i+1) && f.tokens[i+1].Start == f.tokens[i].End {
				i++
			}
			run := f.text[t.Start : f.tokens[i].Start+1]
			f.Operators[strings.ReplaceAll(run, "!=", "!= <>")] = true
		}
	}
}

func (f *nameFinder) isOperator(i int) bool {
	t := f.tokens.At(i)
	return (t.Kind == Symbol || t.Kind == Placeholder) && strings.Contains("+-*/<>=~!@#%^&|`?", t.Text[:1])
}
