package sqltext

import (
	"errors"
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
	Word        Kind = iota + 1 // a keyword, or a name without quotes
	Quoted                      // a name in quotes
	String                      // a string literal
	Number                      // digits; a decimal point is a Symbol
	Parameter                   // a variable of MySQL's, such as @name
	Symbol                      // any other byte
	Placeholder                 // ?, $1, or a name such as :id or @id, whose value is an argument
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

// runsOn reports whether a word or a number follows the closing quote of the token at i without a space, as in
// 'O'Brien'. That quote was probably meant to be a part of the string.
func (ts Tokens) runsOn(i int) bool {
	t, next := ts[i], ts.At(i+1)
	return (t.Kind == String || t.Kind == Quoted) && next.Start == t.End && (next.Kind == Word || next.Kind == Number)
}

func (ts Tokens) hasStrayQuote() bool {
	for i := range ts {
		if ts.runsOn(i) {
			return true
		}
	}
	return false
}

var errUnclosed = errors.New("a quote or a comment is not closed")

// byteOrderMark is a space to SQLite.
const byteOrderMark = "\uFEFF"

// Split returns the tokens of text, as a server with default settings reads it.
func Split(text string, syntax Syntax) (Tokens, error) { return split(text, syntax, syntax == MySQL) }

func split(text string, syntax Syntax, backslashEscapes bool) (Tokens, error) {
	if syntax == SQLite {
		text, _, _ = strings.Cut(text, "\x00") // it reads no further
	}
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
		case s.syntax == SQLite && strings.HasPrefix(rest, byteOrderMark):
			s.pos += len(byteOrderMark)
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
	case c == '$' && s.syntax == Postgres && dollarTag(rest) != "":
		return s.delimited(String, dollarTag(rest), dollarTag(rest))
	case c == '@' && s.syntax == MySQL:
		n := 1 + span(rest[1:], isWordByte)
		s.emit(Parameter, rest[:n], n)
	case s.placeholder(rest) > 0:
		n := s.placeholder(rest)
		s.emit(Placeholder, rest[:n], n)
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

// dollarTag returns the $tag$ with which rest starts, or "".
func dollarTag(rest string) string {
	end := 1 + span(rest[1:], func(c byte) bool { return isWordByte(c) && c != '$' })
	if end == len(rest) || rest[end] != '$' || isDigit(rest[1]) {
		return ""
	}
	return rest[:end+1]
}

// placeholder returns the length of the placeholder with which rest starts, or zero.
func (s *scanner) placeholder(rest string) int {
	switch c := rest[0]; {
	case c == '?' && s.syntax == MySQL:
		return 1
	case c == '?' && s.syntax == SQLite, c == '$' && s.syntax == Postgres:
		return 1 + span(rest[1:], isDigit)
	case s.syntax == SQLite && (c == '@' || c == ':' || c == '$'):
		return 1 + span(rest[1:], isWordByte)
	case c == '@' && s.syntax == Postgres && !s.follows("@"):
		// The name of an argument to pgx, unless it is a function or a table after an operator such as <@.
		end := 1 + span(rest[1:], isWordByte)
		after := strings.TrimLeft(rest[end:], " \t\r\n")
		if end > 1 && !isDigit(rest[1]) && (after == "" || after[0] != '(' && after[0] != '.') {
			return end
		}
	}
	return 0
}

func (s *scanner) number(rest string) {
	digits := span(rest, isDigit)
	n := digits + exponent(rest[digits:])
	if s.syntax == MySQL && n == digits && span(rest, isWordByte) > n && !s.inFraction() {
		s.word(rest) // a name may start with digits there
		return
	}
	s.emit(Number, rest[:n], n)
}

// inFraction reports whether the last token is a decimal point, and not the dot that follows a table's name.
func (s *scanner) inFraction() bool {
	before := s.tokens.At(len(s.tokens) - 2)
	return s.follows(".") && (!before.IsName() || before.End != s.pos-1)
}

// exponent returns the length of the e-5 or E5 with which rest starts, or zero.
func exponent(rest string) int {
	if len(rest) < 2 || rest[0]|0x20 != 'e' {
		return 0
	}
	start := 1
	if rest[1] == '-' || rest[1] == '+' {
		start++
	}
	if digits := span(rest[start:], isDigit); digits > 0 {
		return start + digits
	}
	return 0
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
	if span(text, func(c byte) bool { return c < 'A' || c > 'Z' }) == len(text) {
		return text
	}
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
