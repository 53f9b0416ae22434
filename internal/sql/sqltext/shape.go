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

// afterList returns the index of the bracket that closes a list of values which starts at i. It returns i if none does.
func (s *source) afterList(i int) int {
	if !s.tokens.At(i-1).Is("(", "[") || !s.tokens.At(i-2).Is("in", "array") {
		return i
	}
	for at := i; s.afterValue(at) > at; at++ {
		at = s.afterValue(at)
		switch t := s.tokens.At(at); {
		case t.Is(")", "]"):
			return at
		case !t.Is(","):
			return i
		}
	}
	return i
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
	}
	return i
}

// mayBeString reports whether the token at i is in double quotes, and may be a string for all that. It is one on MySQL
// by default. On SQLite it is one unless it names a column, which on the right of a comparison it seldom does.
func (s *source) mayBeString(i int) bool {
	t := s.tokens.At(i)
	if t.Kind != Quoted || s.text[t.Start] != '"' || s.isField(i) || s.tokens.At(i+1).Is(".") {
		return false
	}
	return s.syntax == MySQL || s.syntax == SQLite && s.tokens.At(i-1).Is("=", ">", "<", "like", "glob")
}
