package sqlrun

import (
	"encoding/json"
	"slices"
	"strings"
)

// Quote returns name between two marks, with each mark in it doubled.
func Quote(mark, name string) string { return mark + strings.ReplaceAll(name, mark, mark+mark) + mark }

// Qualify returns a quoted name, after its schema if that is not empty.
func Qualify(mark, schema, name string) string {
	if schema == "" {
		return Quote(mark, name)
	}
	return Quote(mark, schema) + "." + Quote(mark, name)
}

// Fill replaces each {name} in an SQL template. It makes one pass, so braces in the values stay as they are.
func Fill(template string, namesAndValues ...string) string {
	pairs := slices.Clone(namesAndValues)
	for i := 0; i < len(pairs); i += 2 {
		pairs[i] = "{" + pairs[i] + "}"
	}
	return strings.NewReplacer(pairs...).Replace(template)
}

// JSONList returns texts as a JSON array.
func JSONList(texts []string) string {
	list, _ := json.Marshal(append([]string{}, texts...)) // strings cannot fail
	return string(list)
}
