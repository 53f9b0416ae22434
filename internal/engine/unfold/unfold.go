// Package unfold resolves a tree of cached values on the engine's load path, a level at a time.
//
// On the way down the engine claims a whole level, and the walk expands only the misses. On the way up the walk builds
// every node whose children are done, and the engine stores them together. A node that is met twice is one node, so
// the tree may be any acyclic graph. One goroutine uses a Walk, so it has no lock.
package unfold

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gencache/gencache/internal/engine"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/validity/deps"
)

// Past these limits a walk fails. They end a tree that grows for ever before it has taken all memory.
const (
	MaxDepth = 1000
	MaxNodes = 500_000 // a node counts each time that it is listed
)

var (
	errCycle   = errors.New("gencache: cycle in the data")
	errTooMany = fmt.Errorf("gencache: the tree has over %d nodes; does it branch without end?", MaxNodes)
)

// Node is one distinct value of a walk.
type Node[N, V any] struct {
	*engine.Item[V]
	Record N
	Load   *engine.Load // collects the node's own dependencies; set before Expand

	depth    int
	children []*Node[N, V]
	parents  []*Node[N, V] // that wait for it, once for each time they list it
	pending  int           // how many of children are not done
}

// Walk is one call, and the engine.Loader of its batch. Set Expand and Build, Add the roots, and Run.
type Walk[N, V any] struct {
	// Expand adds the children of one level's missed nodes.
	Expand func(ctx context.Context, missed []*Node[N, V]) error
	// Build makes a node's value from those of its children, in the order they were added.
	Build func(n *Node[N, V], children []V) (V, error)
	// Label returns the partial and the key by which the user knows a record. It is nil if that is the node's key.
	Label func(N) (partial string, k key.Key)
	// Variants and Same are nil unless a value may depend on more than its key. Same reports whether two records of one
	// key are sure to have one value. If not, each gets a node.
	Variants engine.Variants[V]
	Same     func(a, b N) bool

	cache *engine.Cache[V]
	attempt[N, V]
}

// attempt is the state of a walk, which starts again if verification has made it fail.
type attempt[N, V any] struct {
	batch  *engine.Batch[V]
	items  engine.Items[V] // the first of each key
	latest []*Node[N, V]   // parallel to items.List: the last node of each key
	nodes  []*Node[N, V]   // by the Index of their items
	root   Node[N, V]      // the parent of the roots
	ready  []*Node[N, V]   // whose children are done

	listed   int  // calls of Add
	verified bool // a node was expanded only to be verified
}

// Begin starts a walk. Touches count from this moment.
func Begin[N, V any](ctx context.Context, c *engine.Cache[V]) *Walk[N, V] {
	c.NoteParts()
	var r engine.Reader[V]
	r.Open(ctx, c)
	r.CheckEarly()
	return &Walk[N, V]{cache: c, attempt: attempt[N, V]{batch: r.Begin(ctx)}}
}

// Add appends a child to parent, or a root if parent is nil.
func (w *Walk[N, V]) Add(parent *Node[N, V], k *key.Key, record N) error {
	w.listed++
	if w.listed > MaxNodes {
		return errTooMany
	}
	if parent == nil {
		parent = &w.root
	}
	it, i, added := w.items.Add(k)
	if added {
		w.latest = append(w.latest, w.newNode(it, record, parent))
		w.batch.Add(w.items.List[i : i+1]...)
	} else if w.Same != nil && !w.Same(w.latest[i].Record, record) {
		it = &engine.Item[V]{Key: *k}
		w.latest[i] = w.newNode(it, record, parent)
		w.batch.Add(it)
	}
	child := w.latest[i]
	parent.children = append(parent.children, child)
	if child.State != engine.Done {
		child.parents = append(child.parents, parent)
		parent.pending++
	}
	return nil
}

func (w *Walk[N, V]) newNode(it *engine.Item[V], record N, parent *Node[N, V]) *Node[N, V] {
	it.Index = len(w.nodes)
	w.nodes = append(w.nodes, &Node[N, V]{Item: it, Record: record, depth: parent.depth + 1})
	return w.nodes[it.Index]
}

// RecordOf returns the record of an item's node.
func (w *Walk[N, V]) RecordOf(it *engine.Item[V]) N { return w.nodes[it.Index].Record }

// ForAll calls f with a context whose dependencies apply to every one of nodes, unless ForKey narrows them.
func (w *Walk[N, V]) ForAll(ctx context.Context, nodes []*Node[N, V], f func(context.Context) error) (err error) {
	items := itemsOf(nodes)
	load := w.batch.NewLoad(items...)
	defer w.batch.CloseLoad(load, items, func(i int, d deps.Deps) { nodes[i].Load.Collector.Add(d) })
	load.Run(func() { err = f(load.Context(ctx)) })
	return err
}

// Run returns the values of the roots.
func (w *Walk[N, V]) Run() ([]V, error) {
	err := w.run()
	if err != nil && w.verified && w.batch.Err() == nil {
		// The hits stand when their loaders fail. Which nodes are needed then shows in a walk without verification.
		roots := w.root.children
		w.attempt = attempt[N, V]{batch: w.batch.Unverified()}
		for _, n := range roots {
			_ = w.Add(nil, &n.Key, n.Record) // they were within the limit before
		}
		err = w.run()
	}
	if err != nil {
		return nil, err
	}
	return w.values(w.root.children), nil
}

func (w *Walk[N, V]) run() error {
	if err := w.cache.Store().Err(); err != nil {
		return err
	}
	if w.Label != nil {
		w.batch.Label = func(it *engine.Item[V]) (string, key.Key) { return w.Label(w.RecordOf(it)) }
	}
	w.batch.Variants = w.Variants
	defer w.propagate()
	err := w.batch.Run(w)
	if err == nil && w.root.pending > 0 {
		return fmt.Errorf("%w: %s is its own descendant", errCycle, w.inCycle().Key.String())
	}
	return err
}

// propagate tells the enclosing load what the result rests on. An error may rest on any node.
func (w *Walk[N, V]) propagate() {
	basis := w.root.children
	if w.root.pending > 0 {
		basis = w.nodes
	}
	for _, n := range basis {
		if n.Load != nil && !n.Load.Collector.Closed() {
			w.batch.Depend(n.Item, n.Load.Collector.Close())
		}
		if n.Looked() {
			w.batch.Propagate(n.Item)
		}
	}
}

// Load expands the misses of one level.
func (w *Walk[N, V]) Load(items []*engine.Item[V]) error {
	missed := make([]*Node[N, V], len(items))
	for i, it := range items {
		n := w.nodes[it.Index]
		if n.depth > MaxDepth {
			return fmt.Errorf("gencache: %s is at a depth over %d", n.Key.String(), MaxDepth)
		}
		missed[i] = n
		n.Load = w.batch.NewLoad(it)
		w.verified = w.verified || it.Verifying()
	}
	err := w.batch.CallLoader(items, func(ctx context.Context) error { return w.Expand(ctx, missed) })
	for _, n := range missed {
		if n.pending == 0 {
			w.ready = append(w.ready, n)
		}
	}
	return err
}

// HasCompleted reports whether the children of some node are done.
func (w *Walk[N, V]) HasCompleted() bool { return len(w.ready) > 0 }

// Completed builds the nodes whose children are done. After an error it returns those that it has built.
func (w *Walk[N, V]) Completed() ([]*engine.Item[V], error) {
	ready := w.ready
	w.ready = nil
	for i, n := range ready {
		if err := w.build(n); err != nil {
			return itemsOf(ready[:i]), err
		}
	}
	return itemsOf(ready), nil
}

// build gives n its value. Its level has been counted as one load, so only a failure is counted here.
func (w *Walk[N, V]) build(n *Node[N, V]) error {
	if err := w.batch.Err(); err != nil {
		return err
	}
	for _, child := range n.children {
		w.batch.AddPart(n.Load, child.Item)
	}
	began := time.Now()
	err := engine.ErrCrashed // until Build returns
	defer func() {
		if err != nil {
			w.batch.CountFailure(err)
		}
	}()
	n.Load.Run(func() { n.Value, err = w.Build(n, w.values(n.children)) })
	if err != nil {
		return err
	}
	n.Found = true
	n.LoadTime += time.Since(began)
	w.batch.Depend(n.Item, n.Load.Collector.Close())
	return nil
}

// Answered makes ready the parents whose last child this was.
func (w *Walk[N, V]) Answered(items []*engine.Item[V]) error {
	for _, it := range items {
		if it.Err != nil {
			return it.Err
		}
		if !it.Found {
			return fmt.Errorf("%w: %s", engine.ErrNotFound, it.Key.String())
		}
		for _, parent := range w.nodes[it.Index].parents {
			parent.pending--
			if parent.pending == 0 && parent != &w.root {
				w.ready = append(w.ready, parent)
			}
		}
	}
	return nil
}

// inCycle returns a node of a cycle. Every unfinished node has an unfinished child, so following those finds one.
func (w *Walk[N, V]) inCycle() *Node[N, V] {
	n := &w.root
	for seen := map[*Node[N, V]]bool{}; !seen[n]; {
		seen[n] = true
		n = n.children[slices.IndexFunc(n.children, func(c *Node[N, V]) bool { return c.pending > 0 })]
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

// values returns the nodes' values as the user's code gets them.
func (w *Walk[N, V]) values(nodes []*Node[N, V]) []V {
	values := make([]V, len(nodes))
	for i, n := range nodes {
		values[i] = w.cache.ForCaller(n.Item)
	}
	return values
}
