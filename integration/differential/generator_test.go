package differential

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gencache/gencache/integration/databases"
)

// A grammar maps a name to its alternatives, each of which is SQL with holes:
//
//	{filter}      an alternative of that name
//	{filter b}    the same, in which @ stands for "b."; with {filter _} it stands for nothing
//	{A} {B} {C}   the tables behind the aliases a, b and c. They are chosen for each statement, and may be the same
//	{own}         the column that only the alias's table has
//	{? int}       a placeholder, whose argument comes from the domain of that name
//
// An alternative that starts with a list such as [pg sqlite] is for those databases only.
type grammar map[string][]string

// domains are small, so that a random write often meets a random query.
var domains = map[string][]any{
	"int":  {0, 1, 2, 3, int64(1), int32(2), uint8(3)},
	"id":   {0, 1, 2, 3, 4, 5},
	"text": {"a", "a", "A", "a ", "b", "B", "1", "01", "é", "É", "e", ""},
	"odd":  {"1", "01", " 2", "1.0", "1x", 1.0, 1.5, true, false, nil, []byte("1")},
	"ints": {[]int{1}, []int64{0, 2}, []int32{1, 3}, []int{}},
}

// A statement is SQL with its arguments.
type statement struct {
	text string
	args []any
}

func (s statement) String() string {
	if len(s.args) == 0 {
		return s.text + ";"
	}
	return fmt.Sprintf("%s; -- %#v", s.text, s.args)
}

// A generator makes statements for one kind of database. It learns nothing from the database, so a seed always gives
// the same ones. Those that the database refuses are part of the test.
type generator struct {
	*rand.Rand
	engine databases.Engine
	rules  grammar
	decks  map[string][]string // the alternatives that have not been dealt yet

	// These belong to the statement that is being made.
	tables [3]int
	args   []any
}

func newGenerator(engine databases.Engine, seed uint64) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), engine: engine, rules: grammar{}, decks: map[string][]string{}}
	for _, rules := range []grammar{schemaRules, queryRules, writeRules, sessionRules} {
		maps.Copy(g.rules, rules)
	}
	return g
}

// statement expands a template, over tables that it chooses at random.
func (g *generator) statement(template string) statement {
	g.chooseTables()
	return g.expandOne(template)
}

// script expands an alternative whose statements are separated by semicolons. They share their tables.
func (g *generator) script(name string) []statement {
	g.chooseTables()
	return g.expandAll(g.deal(name))
}

func (g *generator) chooseTables() {
	for i := range g.tables {
		g.tables[i] = g.IntN(tableCount)
	}
}

func (g *generator) expandAll(templates string) []statement {
	var all []statement
	for template := range strings.SplitSeq(templates, ";") {
		all = append(all, g.expandOne(template))
	}
	return all
}

func (g *generator) expandOne(template string) statement {
	g.args = nil
	text := g.expand(strings.Join(strings.Fields(template), " "), "a")
	return statement{text, g.args}
}

var hole = regexp.MustCompile(`\{(\w+|\?)(?: (\w+))?\}`)

// expand fills holes from left to right, which is the order of the placeholders.
func (g *generator) expand(template, alias string) string {
	qualifier := alias + "."
	if alias == "_" {
		qualifier = ""
	}
	return hole.ReplaceAllStringFunc(strings.ReplaceAll(template, "@", qualifier), func(text string) string {
		match := hole.FindStringSubmatch(text)
		name, parameter := match[1], match[2]
		if parameter == "" {
			parameter = alias
		}
		switch name {
		case "?":
			return g.placeholder(domains[parameter])
		case "A", "B", "C":
			return "t" + g.tableOf(strings.ToLower(name))
		case "own":
			return "k" + g.tableOf(parameter)
		}
		return g.expand(g.deal(name), parameter)
	})
}

func (g *generator) tableOf(alias string) string {
	return strconv.Itoa(g.tables[max(slices.Index([]string{"a", "b", "c"}, alias), 0)])
}

func (g *generator) placeholder(domain []any) string {
	g.args = append(g.args, domain[g.IntN(len(domain))])
	if g.engine.IsPostgres() {
		return "$" + strconv.Itoa(len(g.args))
	}
	return "?"
}

// deal returns the alternatives of a name in a random order, each once before any comes again. So even a short run
// has them all.
func (g *generator) deal(name string) string {
	deck := g.decks[name]
	if len(deck) == 0 {
		deck = g.alternatives(name)
		g.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	}
	if len(deck) == 0 {
		panic("the grammar has no " + name + " for " + string(g.engine))
	}
	g.decks[name] = deck[1:]
	return deck[0]
}

var engineTags = map[databases.Engine]string{
	databases.Postgres: "pg",
	databases.MySQL:    "mysql",
	databases.MariaDB:  "mariadb",
	databases.SQLite:   "sqlite",
}

func (g *generator) alternatives(name string) []string {
	var all []string
	for _, alternative := range g.rules[name] {
		if rest, tagged := strings.CutPrefix(alternative, "["); tagged {
			tags, rest, _ := strings.Cut(rest, "] ")
			if !slices.Contains(strings.Fields(tags), engineTags[g.engine]) {
				continue
			}
			alternative = rest
		}
		all = append(all, alternative)
	}
	return all
}
