package sqltext

import "strings"

// maxShape is about the most bytes that a shape has.
const maxShape = 4096

// Shape returns text without its comments and values, so that queries which differ only in those look alike, and
// nothing secret shows. A literal or a placeholder becomes ?, and a list of them in brackets becomes three dots.
func Shape(text string, syntax Syntax) string {
	tokens, err := Split(text, syntax)
	s := source{text: text, syntax: syntax, tokens: tokens}
	var shape strings.Builder
	for i := 0; i < len(tokens); {
		if shape.Len() > maxShape {
			return shape.String() + " ..."
		}
		t := tokens[i]
		if i > 0 && tokens[i-1].End < t.Start {
			shape.WriteByte(' ')
		}
		switch value, list := s.afterValue(i), s.afterList(i); {
		case s.mayEndElsewhere(i, max(list, i+1)):
			return shape.String() + "..."
		case list > i:
			shape.WriteString("...")
			i = list
		case value > i:
			shape.WriteByte('?')
			i = value
		case t.Is(";") && i == len(tokens)-1:
			i++
		default:
			shape.WriteString(text[t.Start:t.End])
			i++
		}
	}
	if err != nil {
		shape.WriteString(" ...")
	}
	return strings.TrimSpace(shape.String())
}

// mayEndElsewhere reports whether the end of a string among some tokens depends on the setting that lets a backslash
// escape a quote, or looks like a mistake. What looks like SQL after it may then be the inside of a string.
func (s *source) mayEndElsewhere(from, to int) bool {
	for i := from; i < to; i++ {
		if s.tokens.runsOn(i) {
			return true
		}
		t := s.tokens[i]
		isEscapeClause := s.syntax == Postgres && s.tokens.At(i-1).Is("escape")
		if s.syntax == SQLite || isEscapeClause || t.Kind != String && !s.mayBeString(i) {
			continue
		}
		written := s.text[t.Start:t.End]
		if strings.Contains(strings.ReplaceAll(written, `\\`, ""), `\`+written[:1]) {
			return true
		}
	}
	return false
}

// afterList returns the index of the bracket that closes a list of values which starts at i. It returns i if none does.
func (s *source) afterList(i int) int {
	if !s.tokens.At(i-1).Is("(", "[") || !s.tokens.At(i-2).Is("in", "array") {
		return i
	}
	for at := i; ; at++ {
		if s.syntax == SQLite && s.tokens.At(at).Kind == Quoted && s.text[s.tokens[at].Start] == '"' {
			at++ // see mayBeString
		} else if end := s.afterValue(at); end > at {
			at = end
		} else {
			return i
		}
		switch t := s.tokens.At(at); {
		case t.Is(")", "]"):
			return at
		case !t.Is(","):
			return i
		}
	}
}

// afterValue returns the index that follows the literal or placeholder at i. It returns i if there is none.
func (s *source) afterValue(i int) int {
	t := s.tokens.At(i)
	following := s.tokens.At(i + 1)
	switch {
	case t.Is("-") && following.Kind == Number && s.tokens.At(i-1).Is("(", "[", ",", "=", "<", ">"):
		return s.afterValue(i + 1)
	case t.Kind == Number: // with its fraction, or the letters of 0x1F
		end := i + 1
		for next := following; next.Start == s.tokens[end-1].End && (next.Kind == Number || next.Kind == Word || next.Is(".")); {
			end++
			next = s.tokens.At(end)
		}
		return end
	case t.Kind == String, t.Kind == Placeholder, t.Kind == Word && isDigit(t.Text[0]), s.mayBeString(i):
		return i + 1
	case t.Is("true", "false") && !s.isField(i) && !s.tokens.At(i-1).Is("is", "not"):
		return i + 1
	}
	return i
}

// mayBeString reports whether the token at i is in double quotes, and may be a string for all that. It is one on MySQL
// by default. On SQLite it is one unless it names a column, which it seldom does where a value is usual, or if it is
// more than one word.
func (s *source) mayBeString(i int) bool {
	t := s.tokens.At(i)
	if t.Kind != Quoted || s.text[t.Start] != '"' || s.isField(i) || s.tokens.At(i+1).Is(".") {
		return false
	}
	if s.syntax != SQLite {
		return s.syntax == MySQL
	}
	before := s.tokens.At(i - 1)
	inList := before.Is("(") && s.tokens.At(i-2).Is("in") || before.Is(",") && s.inValueList(i)
	isUpperBound := before.Is("and") && s.tokens.At(i-3).Is("between")
	isWord := span(t.Text, isWordByte) == len(t.Text) && t.Text != "" && !isDigit(t.Text[0])
	return inList || isUpperBound || !isWord ||
		before.Is("=", ">", "<", "|", "like", "glob", "match", "regexp", "is", "between", "then", "else")
}

// inValueList reports whether the token at i stands in an IN list or in a call's arguments.
func (s *source) inValueList(i int) bool {
	for at := i - 1; at > 0 && !s.tokens[at].Is(")", "select", "by"); at-- {
		if s.tokens[at].Is("(") {
			return s.tokens[at-1].Kind == Word && !s.tokens[at-1].Is("using")
		}
	}
	return false
}
