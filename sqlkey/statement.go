package sqlkey

import (
	"strings"

	"github.com/gencache/gencache/internal/sql/sqltext"
)

// unterminated returns query without its closing semicolon and the comments after it, so that it can be a subquery.
// Quoting that the syntax does not know can cost a syntax error but never a wrong key, because a cut inside a quoted
// text leaves it open.
func unterminated(query string, syntax sqltext.Syntax) string {
	query = strings.TrimRight(strings.TrimSpace(query), "; \t\r\n")
	if !strings.Contains(query, ";") {
		return query
	}
	// The tokenizer refuses the comments that MySQL executes. Here they count as any other.
	plain := strings.NewReplacer("/*!", "/* ", "/*M!", "/*  ").Replace(query)
	tokens, err := sqltext.Split(plain, syntax)
	if err != nil {
		return query // the server will say what is wrong
	}
	for i := len(tokens) - 1; tokens.At(i).Is(";"); i-- {
		query = query[:tokens[i].Start]
	}
	return strings.TrimSpace(query)
}
