package sqltext

import (
	"slices"
	"strings"
)

// MayChangeSession reports whether text may begin or end a transaction, or change a setting. It is cheap enough to
// call for every statement, and is false for an ordinary query or write.
func MayChangeSession(text string, syntax Syntax) bool {
	text = strings.TrimRight(text, "; \t\r\n")
	if strings.Contains(text, ";") || strings.Contains(text, "set_config") || strings.Contains(text, "SET_CONFIG") {
		return true
	}
	s := scanner{text: text, syntax: syntax}
	if err := s.skipSpace(); err != nil {
		return true
	}
	rest := text[s.pos:]
	first := Token{Kind: Word, Text: rest[:span(rest, isWordByte)]}
	return !first.Is("select", "insert", "update", "delete", "with")
}

// Statements splits text at its semicolons. It returns what precedes a quote that is not closed.
func Statements(text string, syntax Syntax) (statements []Tokens) {
	tokens, _ := Split(text, syntax) // the server will report the error
	for len(tokens) > 0 {
		end := slices.IndexFunc(tokens, func(t Token) bool { return t.Is(";") })
		if end < 0 {
			return append(statements, tokens)
		}
		if end > 0 {
			statements = append(statements, tokens[:end])
		}
		tokens = tokens[end+1:]
	}
	return statements
}

// BeginsTransaction reports whether a transaction is open after the statement.
func (ts Tokens) BeginsTransaction() bool {
	first, second := ts.At(0), ts.At(1)
	return first.Is("begin") && (len(ts) == 1 || second.Is("work", "transaction", "isolation", "read", "deferrable",
		"deferred", "immediate", "exclusive")) ||
		first.Is("start") && second.Is("transaction") ||
		first.Is("xa") && second.Is("start", "begin")
}

// EndsTransaction reports whether no transaction is open after the statement.
func (ts Tokens) EndsTransaction() bool {
	first, second := ts.At(0), ts.At(1)
	for i, t := range ts {
		if t.Is("to") || t.Is("chain") && !ts.At(i-1).Is("no") {
			return false
		}
	}
	return first.Is("commit", "rollback", "abort") ||
		first.Is("end") && (len(ts) == 1 || second.Is("work", "transaction")) ||
		first.Is("prepare") && second.Is("transaction") ||
		first.Is("xa") && second.Is("commit", "rollback")
}

// TemporaryTable returns the name of the temporary table or view that the statement creates.
func (ts Tokens) TemporaryTable() (name string, ok bool) {
	i := slices.IndexFunc(ts, func(t Token) bool { return t.Is("table", "view") })
	if !ts.At(0).Is("create") || i < 0 {
		return "", false
	}
	temporary := ts.At(i-1).Is("temp", "temporary")
	if i++; ts.At(i).Is("if") {
		i += 3
	}
	if ts.At(i + 1).Is(".") {
		temporary = temporary || ts.At(i).Is("temp", "pg_temp")
		i += 2
	}
	return ts.At(i).Text, temporary
}
