package tree_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"slices"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/tree"
)

// A record is a row of the sample database.
type record struct {
	Fields map[string]string
	Lists  map[string][]string // the ids of related records, by field
}

// A selection is a parsed field selection, such as { title comments { text } }. A scalar field has nothing in it.
// Being a map, it is a key part as it is, and the order of its fields does not matter.
type selection map[string]selection

// A node is a record as one selection shows it or, if List is set, that field of the record.
type node struct {
	ID        string // of the record; unique across types, as in "post:1"
	List      string
	Selection selection
}

// A GraphQL-shaped result is cached object by object, each under its record and the fields that were selected.
// Queries that select the same fields of a record share that part of their results.
func Example_graphQL() {
	ctx := context.Background()
	store, err := gencache.NewStore(gencache.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	cache, err := gencache.New(store, "results", gencache.Options[json.RawMessage]{})
	if err != nil {
		log.Fatal(err)
	}

	db := map[string]record{
		"post:1": {
			Fields: map[string]string{"title": "Hello", "body": "Sample text"},
			Lists:  map[string][]string{"comments": {"comment:1", "comment:2"}},
		},
		"comment:1": {Fields: map[string]string{"text": "First"}},
		"comment:2": {Fields: map[string]string{"text": "Second"}},
	}

	var built []string
	results := tree.Tree[node, json.RawMessage]{
		Key: func(n node) gencache.Key {
			return gencache.NewKey(store.Generation(gencache.Scope(n.ID)), n.List, n.Selection)
		},
		Children: func(_ context.Context, missed []node) ([][]node, error) {
			lists := make([][]node, len(missed)) // a real database gets one query for the level here
			for i, n := range missed {
				lists[i] = n.children(db[n.ID])
			}
			return lists, nil
		},
		Build: func(_ context.Context, n node, children []json.RawMessage) (json.RawMessage, error) {
			if n.List != "" {
				return json.Marshal(children)
			}
			built = append(built, n.ID)
			return n.object(db[n.ID], children)
		},
	}
	query := func(id string, s selection) {
		built = nil
		values, err := results.Resolve(ctx, cache, node{ID: id, Selection: s})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s built %v\n", values[0], built)
	}

	query("post:1", selection{"title": nil, "comments": {"text": nil}})
	query("post:1", selection{"comments": {"text": nil}, "title": nil})
	query("post:1", selection{"body": nil, "comments": {"text": nil}})

	db["comment:2"].Fields["text"] = "Edited"
	if err := store.Touch(ctx, "comment:2"); err != nil {
		log.Fatal(err)
	}
	query("post:1", selection{"title": nil, "comments": {"text": nil}})

	// Output:
	// {"comments":[{"text":"First"},{"text":"Second"}],"title":"Hello"} built [comment:1 comment:2 post:1]
	// {"comments":[{"text":"First"},{"text":"Second"}],"title":"Hello"} built []
	// {"body":"Sample text","comments":[{"text":"First"},{"text":"Second"}]} built [post:1]
	// {"comments":[{"text":"First"},{"text":"Edited"}],"title":"Hello"} built [comment:2 post:1]
}

// lists returns the selected fields that are lists of records, in a fixed order.
func (n node) lists() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(n.Selection)), func(field string) bool { return n.Selection[field] == nil })
}

// children returns the members of a list, or the lists of an object.
func (n node) children(r record) (children []node) {
	if n.List != "" {
		for _, id := range r.Lists[n.List] {
			children = append(children, node{ID: id, Selection: n.Selection})
		}
		return children
	}
	for _, field := range n.lists() {
		children = append(children, node{ID: n.ID, List: field, Selection: n.Selection[field]})
	}
	return children
}

// object encodes the selected fields, given the values of the lists among them.
func (n node) object(r record, lists []json.RawMessage) (json.RawMessage, error) {
	object := map[string]any{}
	for field := range n.Selection {
		object[field] = r.Fields[field]
	}
	for i, field := range n.lists() {
		object[field] = lists[i]
	}
	return json.Marshal(object)
}
