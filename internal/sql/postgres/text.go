package postgres

import (
	"strings"

	"github.com/gencache/gencache/internal/sql/sqlrun"
)

// Literal returns text as an SQL constant.
func (Dialect) Literal(text string) string { return literal(text) }

func literal(text string) string {
	if strings.Contains(text, `\`) { // this form means the same under every standard_conforming_strings
		return "E" + sqlrun.Quote("'", strings.ReplaceAll(text, `\`, `\\`))
	}
	return sqlrun.Quote("'", text)
}

func quote(name string) string { return sqlrun.Quote(`"`, name) }

func qualify(schema, name string) string { return sqlrun.Qualify(`"`, schema, name) }

// dollarQuote returns a body of code between two tags that it does not contain.
func dollarQuote(body string) string {
	tag := "$$"
	for strings.Contains(body, tag) {
		tag = "$g" + tag[1:]
	}
	return tag + body + tag
}

// do returns the statement that runs a block of PL/pgSQL.
func do(block string) string { return "DO " + dollarQuote(block) }
