package mysql

import (
	"encoding/hex"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqlrun"
)

func quote(name string) string { return sqlrun.Quote("`", name) }

func qualify(schema, name string) string { return sqlrun.Qualify("`", schema, name) }

// qualifyOwn is qualify for one of the log's own objects, whose names need no quotes.
func qualifyOwn(schema, name string) string {
	if schema == "" {
		return name
	}
	return qualify(schema, name)
}

// textLiteral returns text as an SQL constant. It writes in hexadecimal any text whose meaning would depend on the
// sql_mode or the character set.
func textLiteral(text string) string {
	if !catalog.IsPrintableASCII(text) || strings.ContainsAny(text, `'\`) {
		return "_utf8mb4 " + bytesLiteral(text)
	}
	return "'" + text + "'"
}

// textList returns texts as the inside of an IN list. There must be at least one.
func textList(texts []string) string {
	literals := make([]string, len(texts))
	for i, text := range texts {
		literals[i] = textLiteral(text)
	}
	return strings.Join(literals, ", ")
}

func bytesLiteral(bytes string) string { return "x'" + hex.EncodeToString([]byte(bytes)) + "'" }
