package catalog

import (
	"math"
	"strings"
)

// A catalog's Builtins map each name that may precede a parenthesis to the fewest arguments with which it reads no
// table, no session and no clock. A name that is not there is taken to read them.
//
// Settings that only shape a result, such as the time zone and the locale, do not count as the session. The query
// cache has them in its keys, and a user's own key has to if they differ between connections.
const (
	alwaysSafe = 0
	NeverSafe  = math.MaxInt - 1
	HasEffects = math.MaxInt // it may also write, lock or change the session
)

// AddBuiltins adds lists of words, each safe with any arguments.
func AddBuiltins(builtins map[string]int, lists ...string) map[string]int {
	for _, list := range lists {
		SetBuiltins(builtins, list, alwaysSafe)
	}
	return builtins
}

// SetBuiltins gives each word of a list the same fewest arguments.
func SetBuiltins(builtins map[string]int, list string, minArgs int) {
	for name := range strings.FieldsSeq(list) {
		builtins[name] = minArgs
	}
}

// Keywords may precede a parenthesis without being functions. The types of casts are among them.
const Keywords = `
	all and any array as asymmetric between by case cast coalesce columns cube distinct else escape except exists
	extract filter first for glob greatest groups grouping ilike in index intersect interval is key least like match
	materialized next not nullif of offset on only or over overlaps partition placing position range regexp rlike rollup row
	rows sets similar some substring symmetric then to trim using when window zone
	both collate conflict from group having join lateral leading limit order returning select set trailing union values where
	binary bit char character datetime dec decimal double float nchar numeric time timestamp varbinary varchar varying`
