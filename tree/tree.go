// Package tree caches a tree of values, each built from its children, with one cache read per level.
//
// It suits any tree whose children can be listed: a GraphQL result, a JSON document, a menu. For templates that
// call partials as they go, see package fragment.
package tree

import (
	"context"
	"errors"
	"fmt"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/engine"
	"github.com/gencache/gencache/internal/engine/unfold"
	"github.com/gencache/gencache/internal/key"
)

// Tree describes nodes of type N whose values have type V.
//
// A node's key must change when anything below it does, or the nodes below must depend on a scope: a value
// inherits the generations and deadlines of its children, but not their record versions.
type Tree[N, V any] struct {
	// Key returns a node's key. Nodes with one key are built once.
	Key func(N) gencache.Key
	// Children returns one list of children for each missed node. It is called once per level, so that it can
	// load them in one query. What it depends on applies to every one of missed, unless it uses
	// [gencache.ForKey].
	Children func(ctx context.Context, missed []N) ([][]N, error)
	// Build returns a node's value, given those of its children in order. What it depends on applies to this node
	// and its ancestors. The children's values are its own, as any caller's are.
	Build func(ctx context.Context, node N, children []V) (V, error)
}

// Resolve returns the values of roots. It reads a level in one batch, expands only the misses, and writes what it
// builds in one batch per level. Nothing under a hit is visited.
//
// A cycle in the data, a depth over 1,000, or more than 500,000 nodes in one call is an error. Children and Build run
// on the caller's goroutine: the cache's LoadTimeout, StaleFor and StaleIfError do not apply.
func (t Tree[N, V]) Resolve(ctx context.Context, c *gencache.Cache[V], roots ...N) ([]V, error) {
	if c == nil || t.Key == nil || t.Children == nil || t.Build == nil {
		return nil, errors.New("tree: the cache, Key, Children or Build is nil")
	}
	w := unfold.Begin[N](ctx, (*engine.Cache[V])(c))
	add := func(parent *unfold.Node[N, V], nodes []N) error {
		for _, node := range nodes {
			k := key.Key(t.Key(node))
			if err := w.Add(parent, &k, node); err != nil {
				return err
			}
		}
		return nil
	}
	w.Expand = func(ctx context.Context, level []*unfold.Node[N, V]) error {
		missed := make([]N, len(level))
		for i, n := range level {
			missed[i] = n.Record
		}
		return w.ForAll(ctx, level, func(ctx context.Context) error {
			lists, err := t.Children(ctx, missed)
			if err == nil && len(lists) != len(level) {
				return fmt.Errorf("tree: Children returned %d lists for %d nodes", len(lists), len(level))
			}
			for i := 0; i < len(level) && err == nil; i++ {
				err = add(level[i], lists[i])
			}
			return err
		})
	}
	w.Build = func(n *unfold.Node[N, V], children []V) (V, error) {
		return t.Build(n.Load.Context(ctx), n.Record, children)
	}
	if err := add(nil, roots); err != nil {
		return nil, err
	}
	return w.Run()
}
