package mysql

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqlrun"
)

// This file has the SQL expressions with which triggers make their records. The server resolves each part of one anew
// for every row, so their size is most of a trigger's cost.

// nextPart separates the parts of a long expression.
const nextPart = ",\n\t\t\t"

// allRowsRecord returns the record that touches all of a table's rows.
func allRowsRecord(w *catalog.Watch) string { return w.Scope() + " 0 " + catalog.Any }

// rowRecord returns the expression for the record of an inserted or a deleted row, which is NEW or OLD.
func rowRecord(w *catalog.Watch, layout catalog.Layout, row string) string {
	parts := []string{"'" + w.Scope() + " 0'"}
	for _, key := range layout.Keys {
		parts = append(parts, items(key, columnOf(w.Table, key.Name), row))
	}
	return "CONCAT(" + strings.Join(parts, nextPart) + ")"
}

// updateRecord returns the expression for the record of an updated row. It is NULL if no column has changed.
func updateRecord(w *catalog.Watch, layout catalog.Layout) string {
	parts := []string{"'" + w.Scope() + " '", "NULLIF(" + mask(w.Table, layout) + ", 0)"}
	for _, key := range layout.Keys {
		col := columnOf(w.Table, key.Name)
		parts = append(parts, items(key, col, "NEW"), "IF("+same(col)+", SPACE(0), CONCAT("+items(key, col, "OLD")+"))")
	}
	return "CONCAT(" + strings.Join(parts, nextPart) + ")"
}

// columnOf returns a table's column. One that the table has lost has only its name.
func columnOf(t *catalog.Table, name string) catalog.Column {
	if i := slices.IndexFunc(t.Columns, func(col catalog.Column) bool { return strings.EqualFold(col.Name, name) }); i >= 0 {
		return t.Columns[i]
	}
	return catalog.Column{Name: name}
}

// mask returns the expression for the bits of the columns that have changed, as a signed number. It writes out the
// binary digits of the opposite, with a 1 for each bit whose columns are the same, and subtracts that from all ones.
func mask(t *catalog.Table, layout catalog.Layout) string {
	const columnBits = 63
	conditions := make([][]string, min(len(layout.Columns), columnBits))
	for i, name := range layout.Columns {
		conditions[i%columnBits] = append(conditions[i%columnBits], same(columnOf(t, name)))
	}
	var digits []string
	if unused := columnBits - len(conditions); unused > 0 {
		digits = append(digits, "'"+strings.Repeat("1", unused)+"'")
	}
	for _, shared := range slices.Backward(conditions) {
		digits = append(digits, strings.Join(shared, " AND "))
	}
	return "-1 - CAST(CONV(CONCAT(" + strings.Join(digits, nextPart) + ", '1'), 2, -10) AS SIGNED)"
}

// baseType returns the first word of a column's type, such as "varchar".
var baseType = regexp.MustCompile(`^[a-z0-9]*`).FindString

// same returns the condition that an update has left a column exactly as it was. It depends on the column's type, so a
// trigger stops counting as installed when a migration gives the column a type that needs another.
func same(col catalog.Column) string {
	// A collation takes different texts for equal, and the text of a FLOAT lacks some of its digits.
	condition := `OLD.{c} <=> NEW.{c} AND CAST(OLD.{c} AS BINARY) <=> CAST(NEW.{c} AS BINARY)`
	switch baseType(col.TypeName) {
	case "tinyint", "smallint", "mediumint", "int", "bigint", "decimal", "date", "datetime", "time", "year":
		condition = `OLD.{c} <=> NEW.{c}`
	case "char", "varchar", "tinytext", "text", "binary", "varbinary", "tinyblob", "blob":
		condition = `CAST(OLD.{c} AS BINARY) <=> NEW.{c}`
	case "enum":
		condition = `OLD.{c} + 0 <=> NEW.{c} + 0`
	case "timestamp": // when the clocks go back, two moments have one local time
		condition = `OLD.{c} <=> NEW.{c} AND UNIX_TIMESTAMP(OLD.{c}) <=> UNIX_TIMESTAMP(NEW.{c})`
	}
	return sqlrun.Fill(condition, "c", quote(col.Name))
}

// items returns the arguments of CONCAT that name a key by a column's value in a row. It is [catalog.Kind.Spell] in SQL.
func items(key catalog.Key, col catalog.Column, row string) string {
	const unicode = `CONVERT({value} USING utf8mb4) COLLATE utf8mb4_bin`
	spelling := `CONCAT({value})`
	switch key.Kind {
	case catalog.Integer:
		spelling = `{value} + 0` // without the zeros of ZEROFILL
	case catalog.UUIDBytes:
		spelling = `LOWER(HEX({value}))`
	case catalog.LooseText:
		spelling = `IF(` + unicode + ` REGEXP '[^ -~]', '{any}', LEFT(SHA2(RTRIM(LEFT(LOWER(` + unicode + `), {length})), 256), 16))`
	}
	template := `' {prefix}', IFNULL(` + spelling + `, '{null}')`
	if key.Kind == catalog.LooseText && baseType(col.TypeName) == "enum" {
		// A query can also name a member by its position.
		template += `, ' {prefix}', IFNULL(LEFT(SHA2(CAST({value} AS UNSIGNED), 256), 16), '{null}')`
	}
	return sqlrun.Fill(template, "prefix", catalog.ItemPrefix(key.Name), "value", row+"."+quote(col.Name),
		"length", strconv.Itoa(catalog.MaxValueLength), "any", catalog.Any, "null", catalog.NullValue)
}
