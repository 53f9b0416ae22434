package sqltext

import "strings"

// An Equality is a whole conjunct of WHERE or ON. It says that a column equals another, or one of some values.
type Equality struct {
	Column  Column
	Other   Column  // if its Name is not empty
	Values  []Value // otherwise
	Narrows Span    // the sources whose rows have no effect unless they meet it
}

// A Column is a name that may mean a column.
type Column struct {
	Schema, Table string // empty if the query gives none
	Name          string
	Visible       Span // the sources of its own block that it is sure to see
}

// A Value is a literal or an argument.
type Value struct {
	Kind     Kind     // Number, String or Placeholder
	Text     string   // of a literal; a number is digits, perhaps after a minus
	Argument Argument // of a placeholder
	Cast     string   // the type that it is converted to, or that its elements are, in lower case; or ""
	IsArray  bool     // its elements are the values
}

// A clause is one WHERE or ON.
type clause struct {
	block            *Block
	visible, narrows Span
}

// conditions adds the equalities among the conjuncts from start to end.
func (f *blockFinder) conditions(c clause, start, end, depth int) {
	ands, ok := f.splitAtAnd(start, end)
	if !ok || depth > maxDepth {
		return
	}
	for _, stop := range append(ands, end) {
		if f.isParenthesized(start, stop) {
			f.conditions(c, start+1, stop-1, depth+1)
		} else if e, ok := f.equality(start, stop); ok {
			e.Column.Visible = c.visible
			e.Other.Visible = c.visible
			e.Narrows = c.narrows
			c.block.Equalities = append(c.block.Equalities, e)
		}
		start = stop + 1
	}
}

// splitAtAnd returns the indexes of the ANDs that join conjuncts. It fails if anything binds less tightly than they do.
func (f *blockFinder) splitAtAnd(start, end int) (ands []int, ok bool) {
	var cases, betweens int // how many are open
	var hadCase, inInterval bool
	for i := start; i < end; i = f.after(i) {
		switch t := f.tokens[i]; {
		case t.Is("case"):
			cases++
			hadCase = true
		case t.Is("end") && cases > 0:
			cases--
		case cases > 0:
		case t.Is("end") && hadCase, t.Is("when", "then"): // a column that is named end was taken for the keyword
			return nil, false
		case t.Is("or", "select", ","), f.syntax == MySQL && f.isLooseOnMySQL(i):
			return nil, false
		case t.Is("between"):
			betweens++
		case t.Is("interval") && f.syntax == MySQL: // any expression may stand before its unit
			inInterval = true
		case inInterval && isUnit(t):
			inInterval = false
		case t.Is("and") && inInterval:
			return nil, false
		case t.Is("and") && betweens > 0:
			betweens--
		case t.Is("and"):
			ands = append(ands, i)
		}
	}
	return ands, cases == 0
}

// isLooseOnMySQL reports whether XOR, || or := starts at i.
func (f *blockFinder) isLooseOnMySQL(i int) bool {
	t := f.tokens[i]
	return t.Is("xor", ":") || t.Is("|") && f.tokens.At(i+1).Is("|")
}

// isUnit reports whether t is the unit of an interval, such as DAY or DAY_HOUR.
func isUnit(t Token) bool {
	t.Text, _, _ = strings.Cut(t.Text, "_")
	return t.Is("year", "quarter", "month", "week", "day", "hour", "minute", "second", "microsecond")
}

// isParenthesized reports whether the tokens from start to end are one parenthesis.
func (f *blockFinder) isParenthesized(start, end int) bool {
	return start < end && f.tokens[start].Is("(") && f.closing[start] == end-1
}

// unwrap removes the parentheses around the tokens from start to end.
func (f *blockFinder) unwrap(start, end int) (innerStart, innerEnd int) {
	for f.isParenthesized(start, end) {
		start++
		end--
	}
	return start, end
}

// equality reads a conjunct, which must be an equality from its first token to its last.
func (f *blockFinder) equality(start, end int) (e Equality, ok bool) {
	operator := f.find(start, end, func(i int) bool { return f.tokens[i].Is("=", "in") })
	if operator == end {
		return e, false
	}
	right := operator + 1
	if f.syntax == SQLite && f.tokens.At(right).Is("=") {
		right++
	}
	e.Column, ok = f.column(start, operator)
	switch {
	case f.tokens[operator].Is("in"):
		if ok && f.isParenthesized(right, end) {
			e.Values, ok = f.values(right+1, end-1)
			return e, ok
		}
		return e, false
	case ok && f.syntax == Postgres && f.tokens.At(right).Is("any", "some") && f.isParenthesized(right+1, end):
		e.Values, ok = f.array(right+1, end)
		return e, ok
	case ok:
		if e.Other, ok = f.column(right, end); ok {
			return e, true
		}
		start = right
	default: // value = column
		if e.Column, ok = f.column(right, end); !ok {
			return e, false
		}
		end = operator
	}
	value, ok := f.value(start, end, false)
	e.Values = []Value{value}
	return e, ok
}

// column reads the tokens from start to end as a name with at most two qualifiers.
func (f *blockFinder) column(start, end int) (c Column, ok bool) {
	start, end = f.unwrap(start, end)
	if length := end - start; length != 1 && length != 3 && length != 5 {
		return Column{}, false
	}
	for i := start; i < end; i += 2 {
		if !f.tokens[i].IsName() || i > start && !f.tokens[i-1].Is(".") {
			return Column{}, false
		}
		c = Column{Schema: c.Table, Table: c.Name, Name: f.tokens[i].Text}
	}
	isValue := f.tokens[start].Is("null", "true", "false") || f.readsSessionOrClock(start) || f.syntax == MySQL && f.mayBeString(start)
	if isValue || c.Name == "" {
		return Column{}, false
	}
	return c, true
}

// values reads a list. It leaves out NULL, which equals nothing, and which ORMs write for an empty list.
func (f *blockFinder) values(start, end int) (values []Value, ok bool) {
	for start < end {
		comma := f.findWord(start, end, ",")
		if comma != start+1 || !f.tokens[start].Is("null") {
			value, ok := f.value(start, comma, false)
			if !ok {
				return nil, false
			}
			values = append(values, value)
		}
		start = comma + 1
	}
	return values, true
}

// array reads what ANY is given: ARRAY[...], or one value that is an array.
func (f *blockFinder) array(start, end int) (values []Value, ok bool) {
	first, last, cast := f.uncast(start, end, true)
	if last-first < 3 || !f.tokens[first].Is("array") || !f.tokens[first+1].Is("[") || f.after(first+1) != last {
		value, ok := f.value(start, end, true)
		return []Value{value}, ok
	}
	values, ok = f.values(first+2, last-1)
	for i, value := range values {
		if value.Cast == "" {
			values[i].Cast = cast
		} else if cast != "" && cast != value.Cast {
			return nil, false
		}
	}
	return values, ok
}

// value reads the tokens from start to end as one literal or placeholder, with at most one cast.
func (f *blockFinder) value(start, end int, isArray bool) (v Value, ok bool) {
	start, end, v.Cast = f.uncast(start, end, isArray)
	if end-start == 2 && f.tokens[start].Is("-") && f.tokens[start+1].Kind == Number {
		v.Text = "-"
		start++
	}
	if end-start != 1 {
		return v, false
	}
	t := f.tokens[start]
	v.Kind = t.Kind
	v.IsArray = isArray
	switch t.Kind {
	case Number:
		v.Text += t.Text
		return v, span(t.Text, isDigit) == len(t.Text)
	case String: // what a backslash means depends on the session
		v.Text = t.Text
		return v, f.syntax == SQLite || !strings.Contains(t.Text, `\`)
	}
	v.Argument, ok = f.arguments.at[start]
	return v, ok
}

// uncast removes the parentheses and one cast around the tokens from start to end. It leaves a cast whose type is more
// than a name, since a length may cut the value short.
func (f *blockFinder) uncast(start, end int, isArray bool) (innerStart, innerEnd int, cast string) {
	start, end = f.unwrap(start, end)
	if start >= end {
		return start, end, ""
	}
	innerStart = start
	typeEnd := end
	var typeStart int
	switch t := f.tokens[start]; {
	case t.Is("uuid_to_bin") && f.syntax == MySQL && f.isParenthesized(start+1, end):
		return start + 2, f.findWord(start+2, end-1, ","), "uuid"
	case t.Is("cast") && f.isParenthesized(start+1, end):
		innerStart += 2
		typeEnd--
		innerEnd = f.findWord(innerStart, typeEnd, "as")
		typeStart = innerEnd + 1
	default:
		innerEnd = f.findWord(start, end, ":")
		typeStart = innerEnd + 2
	}
	if isArray && f.tokens.At(typeEnd-2).Is("[") && f.tokens.At(typeEnd-1).Is("]") {
		typeEnd -= 2
	}
	if typeEnd-typeStart != 1 || !f.tokens[typeStart].IsName() || f.tokens[typeStart].Text == "" {
		return start, end, ""
	}
	innerStart, innerEnd = f.unwrap(innerStart, innerEnd)
	return innerStart, innerEnd, Lower(f.tokens[typeStart].Text)
}
