package sqltext

import "slices"

// Past these limits nothing is proven, and a query depends on whole tables.
const (
	maxDepth   = 64 // of brackets
	maxSources = 64 // in one FROM clause; MySQL and SQLite allow no more
)

// A Block is one SELECT, with the equalities that its rows must meet.
type Block struct {
	Outer      *Block // the block whose columns it can take values from, or nil
	Sources    []Source
	Equalities []Equality

	// A join with USING or NATURAL merges columns of one name.
	Using      map[string]bool // the names in USING, in lower case
	Natural    bool
	KeepsRight bool // it has a RIGHT or FULL JOIN, after which a merged column may be the right one
}

// A Source is one item of a FROM clause.
type Source struct {
	Alias   string
	Mention int // its index in Query.Tables, or -1 for a subquery, a function, or a table whose columns are renamed
}

// A Span is a half-open range of a block's sources.
type Span struct{ From, To int }

// Has reports whether source i is in the span.
func (s Span) Has(i int) bool { return s.From <= i && i < s.To }

// A blockFinder is the second pass.
type blockFinder struct {
	*source
	query     *Query
	mentionAt map[int]int
	arguments arguments
	blocks    []*Block
}

func findBlocks(s *source, q *Query, mentionAt map[int]int, a arguments) []*Block {
	// The score of a full-text search on MySQL depends on the rows that it does not find.
	if s.syntax == MySQL && q.Words["against"] || slices.Contains(s.closing, len(s.tokens)) {
		return nil
	}
	f := blockFinder{source: s, query: q, mentionAt: mentionAt, arguments: a}
	f.brackets(0, len(s.tokens), nil, 0)
	return f.blocks
}

// brackets finds the blocks in the tokens from start to end, which are the whole text or all that one bracket holds.
func (f *blockFinder) brackets(start, end int, outer *Block, depth int) {
	if depth > maxDepth {
		return
	}
	if f.tokens.At(start).Is("with") { // no value passes into a WITH query, or past one
		outer = nil
	}
	for i := start; i < end; i = f.after(i) {
		if f.tokens[i].Is(";") || f.isSetOperator(i) {
			f.part(start, i, outer, depth)
			start = i + 1
		}
	}
	f.part(start, end, outer, depth)
}

func (f *blockFinder) isSetOperator(i int) bool {
	return f.tokens[i].Is("union", "intersect", "except") && f.tokens.At(i+1).Is("select", "all", "distinct", "values", "table", "(")
}

// within finds the blocks in each bracket from start to end.
func (f *blockFinder) within(start, end int, outer *Block, depth int) {
	for i := start; i < end; i = f.after(i) {
		if f.closing[i] > i {
			f.brackets(i+1, f.closing[i], outer, depth+1)
		}
	}
}

// find returns the first index from start to end, outside brackets, that matches. It returns end if none does.
func (f *blockFinder) find(start, end int, matches func(i int) bool) int {
	for i := start; i < end; i = f.after(i) {
		if matches(i) {
			return i
		}
	}
	return end
}

// findWord is find for one keyword or symbol.
func (f *blockFinder) findWord(start, end int, word string) int {
	return f.find(start, end, func(i int) bool { return f.tokens[i].Is(word) })
}

// part finds the blocks in an expression, or in one operand of a UNION.
func (f *blockFinder) part(start, end int, outer *Block, depth int) {
	first := f.findWord(start, end, "select")
	if first == end {
		f.within(start, end, outer, depth)
		return
	}
	b := &Block{Outer: outer, Using: map[string]bool{}}
	from := f.find(first, end, f.isFrom)
	where, ok := f.sources(b, from+1, end, depth)
	late := f.find(where, end, f.startsLateClause)
	switch {
	case from == end, !ok, f.findWord(first+1, end, "select") < end, where < late && !f.tokens[where].Is("where"):
		f.within(start, end, nil, depth)
		return
	case where < late:
		all := Span{0, len(b.Sources)}
		f.conditions(clause{block: b, visible: all, narrows: all}, where+1, late, depth)
	}
	f.blocks = append(f.blocks, b)

	// Only from the result and from WHERE are all of the block's sources sure to be visible.
	f.within(start, first, nil, depth)
	f.within(first, from, b, depth)
	f.within(from, where, nil, depth)
	f.within(where, late, b, depth)
	f.within(late, end, nil, depth)
}

// A join is the keywords between two sources.
type join struct {
	keepsLeft  bool // rows on the left that have no partner are in the result
	keepsRight bool
	natural    bool
}

// sources reads a FROM clause, or a join in parentheses, and returns the index that follows it.
func (f *blockFinder) sources(b *Block, i, end, depth int) (next int, ok bool) {
	first := len(b.Sources) // of those on the left of the next join
	i, ok = f.oneSource(b, i, end, depth)
	for ok && i < end {
		j, afterKeywords := f.join(i)
		if afterKeywords == i {
			break
		}
		left := Span{first, len(b.Sources)}
		comma := f.tokens[i].Is(",")
		if i, ok = f.oneSource(b, afterKeywords, end, depth); !ok {
			break
		}
		right := Span{left.To, len(b.Sources)}
		b.Natural = b.Natural || j.natural
		b.KeepsRight = b.KeepsRight || j.keepsRight
		switch t := f.tokens.At(i); {
		case t.Is("on"):
			stop := f.find(i+1, end, f.endsOn)
			f.conditions(clause{block: b, visible: Span{left.From, right.To}, narrows: j.narrows(left, right)}, i+1, stop, depth)
			i = stop
		case t.Is("using") && f.tokens.At(i+1).Is("("):
			ok = f.using(b, i+1, left, right, j.narrows(left, right))
			i = f.after(i + 1)
		case j.natural:
		case j.keepsLeft, j.keepsRight: // its condition comes later, after another join's
			ok = false
		case f.syntax == MySQL, f.syntax == Postgres && comma:
			first = right.From // the next join may bind more tightly than this one
		}
	}
	return i, ok && i <= end
}

// narrows returns the sources whose rows matter only if they meet the join's condition.
func (j join) narrows(left, right Span) Span {
	switch {
	case j.keepsLeft && j.keepsRight:
		return Span{}
	case j.keepsLeft:
		return right
	case j.keepsRight:
		return left
	}
	return Span{left.From, right.To}
}

// join reads the comma or the keywords of a join. It returns start if there are none.
func (f *blockFinder) join(start int) (j join, next int) {
	if t := f.tokens[start]; t.Is(",") || t.Is("straight_join") && f.syntax == MySQL {
		return j, start + 1
	}
	for i := start; i <= start+3; i++ {
		t := f.tokens.At(i)
		full := t.Is("full") && f.syntax != MySQL
		switch {
		case t.Is("join"):
			return j, i + 1
		case !full && !t.Is("natural", "left", "right", "outer", "inner", "cross"):
			return join{}, start
		}
		j.keepsLeft = j.keepsLeft || full || t.Is("left")
		j.keepsRight = j.keepsRight || full || t.Is("right")
		j.natural = j.natural || t.Is("natural")
	}
	return join{}, start
}

func (f *blockFinder) endsOn(i int) bool {
	_, next := f.join(i)
	return next > i || f.tokens[i].Is("where", "on", "using") || f.startsLateClause(i)
}

// using reads the names in the parenthesis that opens at i.
func (f *blockFinder) using(b *Block, i int, left, right, narrows Span) bool {
	for at := i + 1; at < f.closing[i]; at += 2 {
		if !f.tokens[at].IsName() || !f.tokens[at+1].Is(",", ")") {
			return false
		}
		name := f.tokens[at].Text
		b.Using[Lower(name)] = true
		b.Equalities = append(b.Equalities, Equality{
			Column:  Column{Name: name, Visible: left},
			Other:   Column{Name: name, Visible: right},
			Narrows: narrows,
		})
	}
	return true
}

// oneSource reads a table, a subquery, a function or a join in parentheses, with its alias.
func (f *blockFinder) oneSource(b *Block, i, end, depth int) (next int, ok bool) {
	if i >= end || depth > maxDepth || len(b.Sources) == maxSources {
		return i, false
	}
	if _, isTable := f.mentionAt[i]; !isTable && f.tokens[i].Is("only", "lateral") {
		i++
	}
	s := Source{Mention: -1}
	switch mention, isTable := f.mentionAt[i]; {
	case isTable:
		s = Source{f.query.Tables[mention].Name.Name, mention}
		_, i = f.qualifiedName(i)
	case f.tokens.At(i).Is("(") && !f.opensSubquery(i):
		next, ok = f.sources(b, i+1, f.closing[i], depth+1)
		return f.after(i), ok && next == f.closing[i]
	case f.tokens.At(i).Is("("):
		i = f.after(i)
	case f.tokens.At(i).IsName():
		var function Name
		if function, i = f.qualifiedName(i); !f.tokens.At(i).Is("(") {
			return i, false
		}
		s.Alias = function.Name
		if i = f.after(i); f.tokens.At(i).Is("with") && f.tokens.At(i+1).Is("ordinality") {
			i += 2
		}
	default:
		return i, false
	}
	if alias, next := f.alias(i); next > i {
		s.Alias = alias
		if i = next; f.tokens.At(i).Is("(") {
			s.Mention = -1
			i = f.after(i)
		}
	}
	b.Sources = append(b.Sources, s)
	return f.afterHints(i), true
}

// opensSubquery reports whether the parenthesis at i holds a query, and not a join. One that starts with another
// parenthesis may be either; it is taken for a join, and a query then fails to be read as one.
func (f *blockFinder) opensSubquery(i int) bool {
	first := f.tokens.At(i + 1)
	return first.Is("select", "with", "table") || first.Is("values") && f.tokens.At(i+2).Is("(", "row")
}

// afterHints skips the words that tell the database which index to use.
func (f *blockFinder) afterHints(i int) int {
	for {
		t := f.tokens.At(i)
		following := f.tokens.At(i + 1)
		switch {
		case t.Is("indexed") && following.Is("by"):
			return i + 3
		case t.Is("not") && following.Is("indexed"):
			return i + 2
		case t.Is("use", "force", "ignore") && following.Is("index", "key") && f.tokens.At(i+2).Is("("):
			i = f.after(i + 2)
		default:
			return i
		}
	}
}
