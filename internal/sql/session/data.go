package session

import (
	"strings"

	"github.com/gencache/gencache/internal/sql/sqltext"
)

// addData finds the writes, the locks and the calls in a statement that reads or writes rows.
func (st *Statement) addData(ts sqltext.Tokens) {
	called := map[sqltext.Name]bool{}
	for i := 0; i < len(ts); i++ {
		t, next := ts[i], ts.At(i+1)
		switch {
		case !t.IsName():
		case beginsWrite(ts, i):
			i = st.addWrite(ts, i)
		case t.Is("for") && next.Is("update", "share", "no", "key"), t.Is("lock") && next.Is("in"):
			st.effects |= locks
		case t.Is("into") && st.syntax == sqltext.Postgres: // SELECT INTO makes a table
			st.effects |= unknownCode
		case st.syntax == sqltext.MySQL && asksAboutLast(t, next):
			st.effects |= readsLast
		case next.Is("("):
			if name, ok := callAt(ts, i); ok && !called[name] {
				called[name] = true
				st.calls = append(st.calls, name)
			}
		}
	}
	if st.syntax == sqltext.MySQL && mentionsDiagnostics(ts) {
		st.effects |= readsLast
	}
}

// beginsWrite reports whether a write starts at i. One may stand first, inside a WITH, or after it.
func beginsWrite(ts sqltext.Tokens, i int) bool {
	if !ts[i].Is("insert", "replace", "update", "delete", "merge") {
		return false
	}
	if i == 0 {
		return true
	}
	// INSERT and REPLACE are also functions, and MERGE may be a column.
	next := ts.At(i + 1)
	if ts[i].Is("merge") && !next.Is("into") || !next.IsName() {
		return false
	}
	// The clauses SEARCH and CYCLE of a WITH end with a name, so what comes before is no guide unless it is one of these.
	return !ts[i-1].Is("for", "key", "do", "then", "or", ".", "as")
}

// addWrite reads the target of the write that starts at i, and returns the index of the last token that it has read.
func (st *Statement) addWrite(ts sqltext.Tokens, i int) int {
	verb := ts[i]
	i++
	for ts.At(i).Is("or", "into", "from", "only") ||
		st.syntax == sqltext.MySQL && ts.At(i).Is("low_priority", "high_priority", "delayed", "quick", "ignore") {
		if ts[i].Is("or") { // SQLite's OR REPLACE and its like
			i++
		}
		i++
	}
	if st.syntax == sqltext.MySQL && writesSeveral(verb, ts, i) {
		st.effects |= writesAny
	}
	return st.addTarget(ts, i)
}

// addTarget reads the name of a table that is written, and returns the index of its last token.
func (st *Statement) addTarget(ts sqltext.Tokens, i int) int {
	for ts.At(i + 1).Is(".") {
		i += 2
	}
	if !ts.At(i).IsName() {
		st.effects |= writesAny
		return i
	}
	st.effects |= writes
	st.tables = append(st.tables, strings.ToLower(ts[i].Text))
	return i
}

// writesSeveral recognises MySQL's UPDATE and DELETE of several tables. The first table's name starts at i.
func writesSeveral(verb sqltext.Token, ts sqltext.Tokens, i int) bool {
	if !verb.Is("update", "delete") {
		return false
	}
	for ; i < len(ts) && !ts[i].Is("set", "where", "order", "returning"); i++ {
		if ts[i].Is(",", "join", "straight_join", "using", "from") {
			return true
		}
	}
	return false
}

func (st *Statement) addCopy(ts sqltext.Tokens) {
	if ts.At(1).Is("(") {
		st.addData(ts[1:])
	} else if contains(ts, "from") {
		st.addTarget(ts, 1)
	}
}

func asksAboutLast(t, next sqltext.Token) bool {
	return t.Is("found_rows", "row_count") && next.Is("(")
}

// mentionsDiagnostics finds the variables @@warning_count and @@error_count.
func mentionsDiagnostics(ts sqltext.Tokens) bool {
	for i, t := range ts {
		if t.Kind != sqltext.Parameter && !ts.At(i-1).Is(".") {
			continue
		}
		isVariable := t.Kind == sqltext.Parameter || ts.At(i-2).Kind == sqltext.Parameter
		name := strings.TrimLeft(t.Text, "@")
		if isVariable && (strings.EqualFold(name, "warning_count") || strings.EqualFold(name, "error_count")) {
			return true
		}
	}
	return false
}

// callAt returns the function that the name at i calls. A parenthesis follows that name. Keywords and lists of columns
// are told apart where that is easy. The rest count as unknown functions, which costs hits and is never wrong.
func callAt(ts sqltext.Tokens, i int) (name sqltext.Name, ok bool) {
	t, before := ts[i], ts.At(i-1)
	if before.Is(".") {
		return sqltext.Name{Schema: ts.At(i - 2).Text, Name: t.Text}, true
	}
	isKeyword := t.Is("select", "from", "where", "join", "lateral", "having", "union", "limit", "values", "value", "set",
		"returning", "in", "on", "and", "or", "not", "as", "using", "exists", "by", "when", "then", "else") ||
		t.Is("conflict") && before.Is("on") || t.Is("insert") && before.Is("then")
	if isKeyword || before.Is("as", "with", "recursive") && definesColumns(ts, i) {
		return name, false
	}
	return sqltext.Name{Name: t.Text}, true
}

// definesColumns reports whether the parenthesis after i holds only names, as that of an alias or a WITH query does.
func definesColumns(ts sqltext.Tokens, i int) bool {
	for i += 2; ts.At(i).IsName() || ts.At(i).Is(","); i++ {
	}
	return ts.At(i).Is(")")
}
