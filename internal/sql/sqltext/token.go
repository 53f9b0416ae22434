// Package sqltext finds the tables and functions that an SQL query names. It does not parse SQL in full: it splits
// the text into tokens, and follows just enough of the grammar to know where a table may stand. Where it is unsure it
// reports too much or fails, because a name that it missed would let a stale value be cached.
package sqltext

import (
	"errors"
	"regexp"
	"strings"
)

// Syntax is a database's rules for quotes and comments.
type Syntax int

// The syntaxes. MariaDB has MySQL's.
const (
	Postgres Syntax = iota + 1
	MySQL
	SQLite
)

// Kind is the kind of a [Token].
type Kind int

// The kinds of token.
const (
	Word      Kind = iota + 1 // a keyword, or a name without quotes
	Quoted                    // a name in quotes
	String                    // a string literal
	Number                    // digits; a decimal point is a Symbol
	Parameter                 // :name, @name or $1
	Symbol                    // any other byte
)

// A Token is one word, literal or symbol.
type Token struct {
	Kind       Kind
	Text       string // without its quotes; on PostgreSQL, a Word is in lower case
	Start, End int    // its offsets in the text
}

// Is reports whether t is one of the given keywords or symbols. Keywords are given in lower case.
func (t Token) Is(texts ...string) bool {
	if t.Kind != Word && t.Kind != Symbol {
		return false
	}
	for _, text := range texts {
		if len(text) == len(t.Text) && strings.EqualFold(text, t.Text) {
			return true
		}
	}
	return false
}

// IsName reports whether t can be a name.
func (t Token) IsName() bool { return t.Kind == Word || t.Kind == Quoted }

// Tokens is a list of tokens.
type Tokens []Token

// At returns the token at i, or the zero Token outside the list.
func (ts Tokens) At(i int) Token {
	if i < 0 || i >= len(ts) {
		return Token{}
	}
	return ts[i]
}

// List splits the contents of the parenthesis that opens at i at their commas. It also returns the index that
// follows the closing parenthesis.
func (ts Tokens) List(i int) (items []Tokens, next int) {
	depth, start := 0, i+1
	for ; i < len(ts); i++ {
		switch t := ts[i]; {
		case t.Is("(", "["):
			depth++
		case t.Is(",") && depth == 1:
			items, start = append(items, ts[start:i]), i+1
		case t.Is(")", "]"):
			if depth--; depth == 0 {
				if i > start {
					items = append(items, ts[start:i])
				}
				return items, i + 1
			}
		}
	}
	return items, i
}

var (
	errUnclosed = errors.New("a quote or a comment is not closed")

	dollarQuote = regexp.MustCompile(`^\$([\pL_][\pL\d_]*)?\$`)
	exponent    = regexp.MustCompile(`^[eE][-+]?\d+`)
)

// Split returns the tokens of text, as a server with default settings reads it.
func Split(text string, syntax Syntax) (Tokens, error) { return split(text, syntax, syntax == MySQL) }

func split(text string, syntax Syntax, backslashEscapes bool) (Tokens, error) {
	s := scanner{text: text, syntax: syntax, backslashEscapes: backslashEscapes}
	for {
		if err := s.skipSpace(); err != nil || s.pos == len(text) {
			return s.tokens, err
		}
		if err := s.next(); err != nil {
			return s.tokens, err
		}
	}
}

type scanner struct {
	text             string
	syntax           Syntax
	backslashEscapes bool
	pos              int
	tokens           Tokens
}

// skipSpace consumes spaces and comments.
func (s *scanner) skipSpace() (err error) {
	for s.pos < len(s.text) && err == nil {
		switch rest := s.text[s.pos:]; {
		case rest[0] <= ' ':
			s.pos++
		case s.startsLineComment(rest):
			s.skipLine(rest)
		case strings.HasPrefix(rest, "/*"):
			err = s.skipComment(rest)
		default:
			return nil
		}
	}
	return err
}

// next consumes one token.
func (s *scanner) next() error {
	rest := s.text[s.pos:]
	switch c := rest[0]; {
	case c == '\'':
		return s.quoted(String, c, s.backslashEscapes || s.syntax == Postgres && s.follows("e"))
	case c == '"' && s.syntax == Postgres && s.follows("&") && s.tokens.At(len(s.tokens)-2).Is("u"):
		return errors.New("it has a name with Unicode escapes")
	case c == '"':
		return s.quoted(Quoted, c, s.backslashEscapes && s.syntax == MySQL)
	case c == '`' && s.syntax != Postgres:
		return s.quoted(Quoted, c, false)
	case c == '[' && s.syntax == SQLite:
		return s.delimited(Quoted, "[", "]")
	case c == '$' && s.syntax == Postgres && dollarQuote.MatchString(rest):
		tag := dollarQuote.FindString(rest)
		return s.delimited(String, tag, tag)
	case s.startsParameter(rest):
		n := 1 + span(rest[1:], isWordByte)
		s.emit(Parameter, rest[:n], n)
	case isDigit(c):
		s.number(rest)
	case isWordByte(c):
		s.word(rest)
	default:
		s.emit(Symbol, rest[:1], 1)
	}
	return nil
}

func (s *scanner) emit(kind Kind, text string, length int) {
	s.tokens = append(s.tokens, Token{kind, text, s.pos, s.pos + length})
	s.pos += length
}

// follows reports whether the last token is text, with no space after it.
func (s *scanner) follows(text string) bool {
	last := s.tokens.At(len(s.tokens) - 1)
	return last.End == s.pos && last.Is(text)
}

func (s *scanner) startsLineComment(rest string) bool {
	if s.syntax == MySQL { // 1--1 is a subtraction there
		return rest[0] == '#' || strings.HasPrefix(rest, "--") && (len(rest) == 2 || rest[2] <= ' ')
	}
	return strings.HasPrefix(rest, "--")
}

func (s *scanner) skipLine(rest string) {
	s.pos += span(rest, func(c byte) bool { return c != '\n' && (c != '\r' || s.syntax != Postgres) })
}

func (s *scanner) skipComment(rest string) error {
	if s.syntax == MySQL && (strings.HasPrefix(rest, "/*!") || strings.HasPrefix(rest, "/*M!")) {
		return errors.New("it has a comment that some servers execute")
	}
	depth := 1
	for i := 2; i+1 < len(rest); i++ {
		switch pair := rest[i : i+2]; {
		case pair == "/*" && s.syntax == Postgres:
			depth++
			i++
		case pair == "*/":
			i++
			if depth--; depth == 0 {
				s.pos += i + 1
				return nil
			}
		}
	}
	return errUnclosed
}

// quoted consumes a token in which a doubled quote stands for one.
func (s *scanner) quoted(kind Kind, quote byte, backslashEscapes bool) error {
	rest := s.text[s.pos:]
	for i := 1; i < len(rest); i++ {
		switch c := rest[i]; {
		case c == '\\' && backslashEscapes, c == quote && i+1 < len(rest) && rest[i+1] == quote:
			i++
		case c == quote:
			s.emit(kind, strings.ReplaceAll(rest[1:i], rest[:1]+rest[:1], rest[:1]), i+1)
			return nil
		}
	}
	return errUnclosed
}

// delimited consumes a token that has no escapes.
func (s *scanner) delimited(kind Kind, opening, closing string) error {
	text, _, closed := strings.Cut(s.text[s.pos+len(opening):], closing)
	if !closed {
		return errUnclosed
	}
	s.emit(kind, text, len(opening)+len(text)+len(closing))
	return nil
}

func (s *scanner) startsParameter(rest string) bool {
	switch s.syntax {
	case MySQL:
		return rest[0] == '@'
	case SQLite:
		return rest[0] == '@' || rest[0] == ':' || rest[0] == '$'
	}
	return false
}

func (s *scanner) number(rest string) {
	n := span(rest, isDigit)
	n += len(exponent.FindString(rest[n:]))
	isFraction := s.follows(".") && !s.tokens.At(len(s.tokens)-2).IsName()
	if s.syntax == MySQL && !isFraction && n == span(rest, isDigit) && span(rest, isWordByte) > n {
		s.word(rest) // a name may start with digits there
		return
	}
	s.emit(Number, rest[:n], n)
}

func (s *scanner) word(rest string) {
	text := rest[:span(rest, isWordByte)]
	if s.syntax == Postgres {
		text = Lower(text)
	}
	s.emit(Word, text, len(text))
}

// Lower returns text with its ASCII letters in lower case, and every other byte unchanged.
func Lower(text string) string {
	lower := []byte(text)
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] = c + 'a' - 'A'
		}
	}
	return string(lower)
}

// span returns the length of the prefix of text whose bytes all match.
func span(text string, matches func(byte) bool) int {
	for i := range len(text) {
		if !matches(text[i]) {
			return i
		}
	}
	return len(text)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWordByte(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || isDigit(c) || c == '_' || c == '$' || c >= 0x80
}
