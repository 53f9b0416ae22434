package catalog

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/internal/sql/sqltext"
	"github.com/gencache/gencache/internal/validity/touch"
)

func TestALayoutIsReadBackFromAnyTextThatCarriesIt(t *testing.T) {
	layout := Layout{
		Columns: []string{"id", "a), b:c */ 'é'+%", "title"},
		Keys:    []Key{{"id", Integer}, {"a), b:c */ 'é'+%", LooseText}},
	}
	assert.Regexp(t, `^[\w%,:()]+$`, layout.String())
	found, ok := FindLayout("BEGIN /* " + layout.String() + " */ f(x); END")
	assert.True(t, ok)
	assert.Equal(t, layout, found)

	for _, text := range []string{"", "f(x)", "gencache_layout(id", "gencache_layout(id:float)"} {
		_, ok := FindLayout(text)
		assert.False(t, ok, text)
	}
}

func TestNoTwoTablesShareAScope(t *testing.T) {
	assert.Equal(t, "sql:a%2Eb", TableScope("home", TableName{"home", "a.b"}))
	assert.Equal(t, "sql:a.b", TableScope("home", TableName{"a", "b"}))
}

// posts returns a catalog with one table, which has a trigger for each of the layouts.
func posts(o Options, installed ...Layout) (*Catalog, *Table) {
	c := New()
	c.Syntax = sqltext.Postgres
	c.Path = []string{""}
	table := &Table{TableName: TableName{Name: "posts"}, Columns: []Column{
		{Name: "id", Kind: Integer, Indexed: true},
		{Name: "title", Kind: Text},
		{Name: "day", Indexed: true},
		{Name: "slug", Kind: Text, Indexed: true, Virtual: true, Generated: `lower("title")`},
		{Name: "link", Kind: Text, Virtual: true, Generated: `id || slug`},
	}}
	c.Add(table)
	c.Define = func(w *Watch, layout Layout) []Trigger {
		return []Trigger{{Table: table, Name: w.Name() + Digest(layout.String()), Body: layout.String()}}
	}
	for _, layout := range installed {
		c.Triggers = append(c.Triggers, c.Define(&Watch{Table: table}, layout)...)
	}
	table.findInputs(c.Syntax)
	c.watch(o)
	return c, table
}

func TestByReplacesTheIndexedColumnsAndKeepsThoseOfOtherBuilds(t *testing.T) {
	_, table := posts(Options{All: true})
	byDefault := table.Watch.Wanted(true)
	assert.Equal(t, "gencache_layout(id:integer,title,day)", byDefault.String())

	_, table = posts(Options{Tables: []Spec{{Name: "posts", By: []string{"title"}}}}, byDefault)
	assert.Equal(t, "gencache_layout(id:integer,title:text,day)", table.Watch.Wanted(true).String())
	assert.Equal(t, "gencache_layout(id,title:text,day)", table.Watch.Wanted(false).String())
}

func TestMasksAndKeysAreThoseOfTheInstalledTrigger(t *testing.T) {
	_, table := posts(Options{All: true}, Layout{Columns: []string{"dropped", "id", "title"}, Keys: []Key{{"id", Text}, {"title", Text}}})
	w := table.Watch
	require.True(t, w.Installed)
	for i, want := range []touch.Columns{4, 8, 0, 8, 4 | 8} {
		mask, ok := w.Mask(table.Columns[i])
		assert.Equal(t, want, mask, table.Columns[i].Name)
		assert.Equal(t, want != 0, ok, table.Columns[i].Name)
	}
	assert.False(t, w.IsKey(table.Columns[0]), "it has another type now")
	assert.True(t, w.IsKey(table.Columns[1]))
}

func TestWhileATriggerIsReplacedOnlyWhatWillLastIsReliedOn(t *testing.T) {
	old := Layout{Columns: []string{"dropped", "id", "title"}, Keys: []Key{{"id", Integer}, {"title", Text}}}
	current := Layout{Columns: []string{"id", "title", "day"}, Keys: []Key{{"id", Integer}}}
	for _, installed := range [][]Layout{{old, current}, {current, old}} {
		_, table := posts(Options{All: true}, installed...)
		assert.Equal(t, current, table.Watch.Layout)
	}
}

func TestAnExceptionIsNotWatchedAndMustExist(t *testing.T) {
	_, table := posts(Options{All: true, Except: []string{"Posts"}})
	assert.Nil(t, table.Watch)

	c, _ := posts(Options{All: true, Except: []string{"post"}})
	assert.ErrorContains(t, c.Watches[0].Err, `table "post" does not exist`)
}
