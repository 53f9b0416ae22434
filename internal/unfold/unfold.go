// Package unfold resolves a tree of cached values on the engine's load path, a level at a time.
//
// On the way down it claims a whole level and expands only the misses. On the way up it builds every node whose
// children are done, and commits them together. A node that is met twice is one node, so the tree may be any
// acyclic graph.
package unfold

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gencache/gencache/internal/engine"
	"github.com/gencache/gencache/internal/key"
)

// MaxDepth is the most levels that a walk expands.
const MaxDepth = 1000

var (
	errCycle   = errors.New("gencache: cycle in the data")
	errCrashed = errors.New("gencache: building a node panicked or ended its goroutine")
)

// Node is one distinct key of a walk.
type Node[N, V any] struct {
	*engine.Item[V]
	Record N
	Frame  *engine.Frame // collects the node's own dependencies; set before Expand

	depth    int
	children []*Node[N, V]
	parents  []*Node[N, V] // that wait for it, once for each time they list it
	pending  int           // how many of children are not done
}

// Walk is one call. Set Expand and Build, Add the roots, and Run.
type Walk[N, V any] struct {
	// Expand adds the children of one level's missed nodes.
	Expand func(missed []*Node[N, V]) error
	// Build makes a node's value from those of its children, in the order they were added.
	Build func(n *Node[N, V], children []V) (V, error)

	batch *engine.Batch[V]
	items engine.Items[V]
	nodes []*Node[N, V] // parallel to items.List
	root  Node[N, V]    // the parent of the roots

	unclaimed, ready, waiting []*Node[N, V]
}

// Begin starts a walk. Touches count from this moment.
func Begin[N, V any](ctx context.Context, c *engine.Cache[V]) *Walk[N, V] {
	return &Walk[N, V]{batch: c.Begin(ctx)}
}

// Tracing reports whether labels are of use.
func (w *Walk[N, V]) Tracing() bool { return w.batch.Tracing() }

// Add appends a child to parent, or a root if parent is nil.
func (w *Walk[N, V]) Add(parent *Node[N, V], k *key.Key, record N, label *engine.Label) {
	if parent == nil {
		parent = &w.root
	}
	i, added := w.items.Add(k)
	if added {
		n := &Node[N, V]{Item: w.items.List[i], Record: record, depth: parent.depth + 1}
		n.Label = label
		w.nodes, w.unclaimed = append(w.nodes, n), append(w.unclaimed, n)
	}
	child := w.nodes[i]
	parent.children = append(parent.children, child)
	if child.State != engine.Done {
		child.parents = append(child.parents, parent)
		parent.pending++
	}
}

// ForAll calls f with a context whose dependencies apply to every one of nodes.
func (w *Walk[N, V]) ForAll(ctx context.Context, nodes []*Node[N, V], f func(context.Context) error) error {
	keys := make([]*key.Key, len(nodes))
	for i, n := range nodes {
		keys[i] = &n.Key
	}
	frame := w.batch.NewFrame(keys...)
	defer func() {
		deps := frame.Close()
		for _, n := range nodes {
			n.Frame.Add(deps)
		}
	}()
	return f(frame.Context(ctx))
}

// Run returns the values of the roots.
func (w *Walk[N, V]) Run() ([]V, error) {
	defer w.end()
	for err := w.batch.Closed(); ; err = w.await() {
		for err == nil && len(w.unclaimed) > 0 {
			err = w.descend()
		}
		for err == nil && len(w.ready) > 0 {
			err = w.ascend()
		}
		switch {
		case err != nil:
			return nil, err
		case w.root.pending == 0:
			return values(w.root.children), nil
		case len(w.waiting) == 0:
			return nil, fmt.Errorf("%w: %s is its own descendant", errCycle, w.inCycle().Key.String())
		}
	}
}

// end releases what an error or a panic left claimed, and tells the enclosing load what the result rests on.
func (w *Walk[N, V]) end() {
	basis := w.root.children
	if w.root.pending > 0 {
		basis = w.nodes
	}
	for _, n := range basis {
		if n.Frame != nil && n.State == engine.Mine {
			n.Depend(n.Frame.Close())
		}
		if n.State != engine.Unclaimed {
			w.batch.PassOut(n.Item)
		}
	}
	w.batch.End()
}

// descend claims one level, and expands its misses.
func (w *Walk[N, V]) descend() error {
	level := w.unclaimed
	w.unclaimed = nil
	w.batch.Claim(itemsOf(level))
	missed, err := w.sort(level)
	if err != nil || len(missed) == 0 {
		return err
	}
	for _, n := range missed {
		if n.depth > MaxDepth {
			return fmt.Errorf("gencache: %s is at a depth over %d", n.Key.String(), MaxDepth)
		}
		n.Frame = w.batch.NewFrame(&n.Key)
		n.Watch(n.Frame)
	}
	if w.batch.Repeats(len(missed), func(k *key.Key) bool {
		i := w.items.Find(k)
		return i >= 0 && w.nodes[i].State == engine.Mine
	}) {
		return engine.ErrCycle
	}
	began, err := time.Now(), errCrashed
	defer func() { w.batch.CountLoad(len(missed), time.Since(began), err) }()
	err = w.Expand(missed)
	for _, n := range missed {
		if n.pending == 0 {
			w.ready = append(w.ready, n)
		}
	}
	return err
}

// sort files nodes by their state, and returns those that this walk must load.
func (w *Walk[N, V]) sort(nodes []*Node[N, V]) (mine []*Node[N, V], err error) {
	for _, n := range nodes {
		switch {
		case n.State == engine.Mine:
			mine = append(mine, n)
		case n.State == engine.Waiting:
			w.waiting = append(w.waiting, n)
		case n.State == engine.Unclaimed:
			w.unclaimed = append(w.unclaimed, n)
		case n.Err != nil:
			return nil, n.Err
		case !n.Found:
			return nil, fmt.Errorf("%w: %s", engine.ErrNotFound, n.Key.String())
		default:
			for _, parent := range n.parents {
				if parent.pending--; parent.pending == 0 && parent != &w.root {
					w.ready = append(w.ready, parent)
				}
			}
		}
	}
	return mine, nil
}

// ascend builds the nodes whose children are done, and commits them together.
func (w *Walk[N, V]) ascend() error {
	built := w.ready
	w.ready = nil
	for i, n := range built {
		if err := w.build(n); err != nil {
			w.batch.Commit(itemsOf(built[:i]))
			return err
		}
	}
	w.batch.Commit(itemsOf(built))
	_, err := w.sort(built)
	return err
}

// build gives n its outcome. Its level has been counted as one load, so only a failure is counted here.
func (w *Walk[N, V]) build(n *Node[N, V]) error {
	if err := w.batch.Err(); err != nil {
		return err
	}
	for _, child := range n.children {
		n.Frame.Add(child.Deps)
	}
	err := errCrashed
	defer func() {
		if err != nil {
			w.batch.CountLoad(1, 0, err)
		}
	}()
	if n.Value, err = w.Build(n, values(n.children)); err != nil {
		return err
	}
	n.Found = true
	n.Depend(n.Frame.Close())
	return nil
}

// await waits for the nodes that others are loading. Everything that could be done without them has been.
func (w *Walk[N, V]) await() error {
	waiting := w.waiting
	w.waiting = nil
	w.batch.Await(itemsOf(waiting))
	_, err := w.sort(waiting)
	return err
}

// inCycle returns a node of a cycle. Every unfinished node has an unfinished child, so following those finds one.
func (w *Walk[N, V]) inCycle() *Node[N, V] {
	n := &w.root
	for seen := map[*Node[N, V]]bool{}; !seen[n]; {
		seen[n] = true
		n = n.children[slices.IndexFunc(n.children, func(c *Node[N, V]) bool { return c.State != engine.Done })]
	}
	return n
}

func itemsOf[N, V any](nodes []*Node[N, V]) []*engine.Item[V] {
	items := make([]*engine.Item[V], len(nodes))
	for i, n := range nodes {
		items[i] = n.Item
	}
	return items
}

func values[N, V any](nodes []*Node[N, V]) []V {
	values := make([]V, len(nodes))
	for i, n := range nodes {
		values[i] = n.Value
	}
	return values
}
