package sqltext

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Name is the name of a table or a function. Schema is empty if the query gives none.
type Name struct{ Schema, Name string }

func (n Name) String() string {
	if n.Schema == "" {
		return n.Name
	}
	return n.Schema + "." + n.Name
}

// A Mention is one place at which a query names a table, a view or a WITH query.
type Mention struct {
	Name
	Alias      string // by which the rest of the query refers to it; its own name if it has no other
	IsWith     bool   // a WITH query of this name is visible there
	AllColumns bool   // the query may read columns of it that it does not name
}

// A Call is a name followed by a parenthesis, which may also be a keyword such as IN.
type Call struct {
	Name
	Args int
	Bare bool // it is another way to read the clock or the session, such as CURRENT_DATE, 'now' or a variable
}

// A Query is what the text of a query shows.
type Query struct {
	Tables []Mention
	Calls  []Call
	Blocks []*Block // those of its SELECTs that are fully understood, each after the one around it

	Words    map[string]bool // all that may be the name of a column, in lower case
	Operands map[string]bool // on MySQL, the columns and functions that stand anywhere but alone in the result or its order
	Renames  bool            // a column may be read under another's name, as in a UNION

	Types map[string]bool // the targets of casts, in lower case

	// These are how PostgreSQL calls a function without a parenthesis.
	Fields    map[Name]bool   // it reads t.f as f(t) if t has no such column; Schema is the t
	Operators map[string]bool // each run of operator characters, and those that keywords such as LIKE stand for

	Arguments int      // how many it takes by position
	Lists     [][2]int // half-open ranges of arguments that each make up one IN list, and stand nowhere else

	Ordered bool // it ends in an ORDER BY
	Limited bool // it has a LIMIT, a window or their like, by which one row decides what becomes of another
	Writes  bool // it is the body of a function, and writes or locks
	Dynamic bool // it is the body of a function, and may read tables that it does not name
	Unclear bool // a string may end elsewhere than it seems to, so the names above may be parts of a literal
}

// ErrUnclear takes the place of any other error about an unclear text, which might quote a part of a literal.
var ErrUnclear = errors.New("it is unclear where one of its strings ends; pass that string as an argument")

// Parse returns what text shows. It fails unless every statement in it is a query that neither writes nor locks. An
// error has none of the text's literals.
func Parse(text string, syntax Syntax) (*Query, error) { return parseBothWays(text, syntax, false) }

// ParseFunction is Parse for the body of a function, in SQL or a procedural dialect of it. It finds no blocks, because
// a variable there looks like a column.
func ParseFunction(body string, syntax Syntax) (*Query, error) {
	return parseBothWays(body, syntax, true)
}

// parseBothWays allows for the session's setting that says whether a backslash escapes a quote.
func parseBothWays(text string, syntax Syntax, function bool) (*Query, error) {
	usual, err := Split(text, syntax)
	other, otherErr := usual, err
	if syntax != SQLite && strings.Contains(text, `\`) {
		other, otherErr = split(text, syntax, syntax != MySQL)
	}
	switch {
	case errors.Is(err, errUnclosed) && otherErr == nil:
		return unclear(parse(text, other, syntax, function))
	case err != nil:
		return nil, err
	case errors.Is(otherErr, errUnclosed), otherErr == nil && slices.Equal(usual, other):
		if usual.hasStrayQuote() {
			return unclear(parse(text, usual, syntax, function))
		}
		return parse(text, usual, syntax, function)
	case otherErr != nil:
		return nil, otherErr
	}
	q, err := unclear(parse(text, usual, syntax, function))
	if err != nil {
		return nil, err
	}
	second, err := unclear(parse(text, other, syntax, function))
	if err != nil {
		return nil, err
	}
	q.include(second)
	return q, nil
}

// unclear marks the result of parsing a text whose strings may end elsewhere.
func unclear(q *Query, err error) (*Query, error) {
	if err != nil {
		return nil, ErrUnclear
	}
	q.Unclear = true
	return q, nil
}

// include adds what another reading of the same text names. Nothing is proven of a text that has two.
func (q *Query) include(other *Query) {
	q.Tables = append(q.Tables, other.Tables...)
	for i := range q.Tables {
		q.Tables[i].AllColumns = true
	}
	q.Calls = append(q.Calls, other.Calls...)
	q.Blocks = nil
	q.Lists = nil
	q.Renames = true
	q.Writes = q.Writes || other.Writes
	q.Dynamic = q.Dynamic || other.Dynamic
	maps.Copy(q.Words, other.Words)
	maps.Copy(q.Fields, other.Fields)
	maps.Copy(q.Operators, other.Operators)
	maps.Copy(q.Types, other.Types)
}

// A source is a text with its tokens, ready for both passes.
type source struct {
	text    string
	syntax  Syntax
	tokens  Tokens
	closing []int // for each opening bracket, the index of its partner, or len(tokens); else the token's own index
}

func parse(text string, tokens Tokens, syntax Syntax, function bool) (*Query, error) {
	s := &source{text: text, syntax: syntax, tokens: tokens}
	s.markNames()
	s.matchBrackets()
	names := newNameFinder(s, function)
	if err := names.run(); err != nil {
		return nil, err
	}
	if !function {
		arguments := s.numberArguments()
		names.Arguments = arguments.count
		names.Lists = arguments.lists(s)
		names.Blocks = findBlocks(s, names.Query, names.mentionAt, arguments)
	}
	return names.Query, nil
}

// maxNameLength is how many bytes of a name PostgreSQL keeps.
const maxNameLength = 63

// markNames makes a quoted name of each word that cannot be a keyword, because it follows a dot or AS.
func (s *source) markNames() {
	for i := range s.tokens {
		t := &s.tokens[i]
		if t.Kind == Word && (s.isField(i) || s.tokens.At(i-1).Is("as")) {
			t.Kind = Quoted
		}
		if s.syntax == Postgres && t.IsName() && len(t.Text) > maxNameLength {
			end := maxNameLength
			for end > 0 && !utf8.RuneStart(t.Text[end]) {
				end--
			}
			t.Text = t.Text[:end]
		}
	}
}

// isField reports whether the token at i follows a dot that is no decimal point.
func (s *source) isField(i int) bool {
	return s.tokens.At(i-1).Is(".") && s.tokens.At(i-2).Kind != Number
}

func (s *source) matchBrackets() {
	s.closing = make([]int, len(s.tokens))
	var open []int
	for i, t := range s.tokens {
		s.closing[i] = i
		switch {
		case t.Is("(", "[", "{"):
			s.closing[i] = len(s.tokens)
			open = append(open, i)
		case t.Is(")", "]", "}") && len(open) > 0:
			s.closing[open[len(open)-1]] = i
			open = open[:len(open)-1]
		}
	}
}

// after returns the index that follows the token at i, or the whole bracket if it opens one.
func (s *source) after(i int) int {
	if i >= len(s.closing) {
		return i + 1
	}
	return s.closing[i] + 1
}

// isFrom reports whether the token at i is FROM, and no part of IS DISTINCT FROM.
func (s *source) isFrom(i int) bool {
	comparison := s.tokens.At(i-1).Is("distinct") && s.tokens.At(i-2).Is("is", "not")
	return s.tokens.At(i).Is("from") && !comparison
}

// startsLateClause reports whether a clause that comes after WHERE starts at i. It takes no word for a keyword that
// the database would also allow as a name.
func (s *source) startsLateClause(i int) bool {
	t := s.tokens.At(i)
	return t.Is("group", "having", "order", "limit") ||
		t.Is("window") && s.tokens.At(i+1).IsName() && s.tokens.At(i+2).Is("as") ||
		t.Is("offset", "fetch") && s.syntax == Postgres
}

// qualifiedName reads the name at i with its qualifiers, of which it keeps the last.
func (s *source) qualifiedName(i int) (name Name, next int) {
	name = Name{Name: s.tokens[i].Text}
	for next = i + 1; s.tokens.At(next).Is(".") && s.mayName(next+1); next += 2 {
		name = Name{name.Name, s.tokens[next+1].Text}
	}
	return name, next
}

// mayName reports whether the token at i is a name if it stands where one must. SQLite then accepts a string.
func (s *source) mayName(i int) bool {
	t := s.tokens.At(i)
	return t.IsName() || t.Kind == String && s.syntax == SQLite
}

// alias reads the alias that may stand at i, after a table. Without one it returns "" and i.
func (s *source) alias(i int) (alias string, next int) {
	switch t := s.tokens.At(i); {
	case t.Is("as") && s.mayName(i+1):
		return s.tokens[i+1].Text, i + 2
	case s.mayName(i) && !s.followsTables(t):
		return t.Text, i + 1
	}
	return "", i
}

// followsTables reports whether t is a keyword that can follow a table. PostgreSQL allows none of its own as an alias.
func (s *source) followsTables(t Token) bool {
	return t.Is("where", "on", "using", "join", "inner", "left", "right", "cross", "natural", "group", "having", "order",
		"limit", "offset", "fetch", "window", "union", "intersect", "except", "for", "with", "as", "not", "tablesample") ||
		t.Is("full") && s.syntax != MySQL ||
		t.Is("use", "force", "ignore", "partition", "straight_join") && s.syntax == MySQL ||
		t.Is("indexed") && s.syntax == SQLite
}
