package sqlkey

import (
	"regexp"
	"strings"
)

// A token is a comment (the group), a quoted text, or any other character. That is enough to find where a statement
// ends. Quoting that these do not know can cost a syntax error but never a wrong key, because a cut inside a quoted
// text leaves it open.
var (
	standardToken = regexp.MustCompile(`(?s)(--[^\n]*|/\*.*?\*/)|'[^']*'|"[^"]*"|` + "`[^`]*`" + `|\$\$.*?\$\$|\S`)
	mysqlToken    = regexp.MustCompile(`(?s)((?:--|#)[^\n]*|/\*.*?\*/)|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|` + "`[^`]*`" + `|\S`)
)

// unterminated returns query without its closing semicolon and the comments after it, so that it can be a subquery.
func unterminated(query string, d Dialect) string {
	query = strings.TrimRight(strings.TrimSpace(query), "; \t\r\n")
	if !strings.Contains(query, ";") {
		return query
	}
	token := standardToken
	if d == MySQL {
		token = mysqlToken
	}
	end := len(query)
	for _, at := range token.FindAllStringSubmatchIndex(query, -1) {
		if query[at[0]] == ';' {
			end = min(end, at[0])
		} else if isComment := at[2] >= 0; !isComment {
			end = len(query)
		}
	}
	return strings.TrimSpace(query[:end])
}
