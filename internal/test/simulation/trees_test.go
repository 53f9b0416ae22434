package simulation

import (
	"context"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/tree"
)

// node is a row in a tree or a page. Its children have greater ids, so there is no cycle. Siblings may share a child.
type node struct {
	address
	level    *load // its part of the call of Children or Preload that expanded it
	children []*node
}

// walk is the callbacks of one Resolve. Its nodes have the keys that Fetch uses, so each waits for the other's loads.
type walk struct {
	*read
	outermost *moment
	openLoads []*load // these count as running until the whole call returns
}

func (r *read) resolve(ctx context.Context, records []record) {
	roots := make([]*node, len(records))
	for i, rec := range records {
		roots[i] = &node{address: rec.address}
	}
	r.keyBuilt = never.seq // the walk builds its own keys
	k := &walk{read: r}
	defer k.endLoads()
	values, err := tree.Tree[*node, ref]{Key: k.key, Children: k.children, Build: k.build}.
		Resolve(ctx, r.begin("Resolve", false), roots...)
	if err != nil {
		r.checkError(ctx, err)
		return
	}
	k.checkNodes(r.outer, roots, values)
}

func (k *walk) endLoads() {
	for _, l := range k.openLoads {
		l.end()
	}
}

func (k *walk) checkNodes(user *load, nodes []*node, values []ref) {
	k.w.expect(len(values) == len(nodes), "a tree has not one value per node")
	for i, v := range values {
		k.checkValueFor(user, nodes[i].address, v)
	}
}

func (k *walk) key(n *node) gencache.Key { return k.process.record(n.address).key }

func (k *walk) children(ctx context.Context, missed []*node) ([][]*node, error) {
	l, rnd := k.newLoad(k.outermost)
	defer l.end()
	k.outermost = &l.outermost
	lists := make([][]*node, len(missed))
	for i, n := range missed {
		for id := n.id + 1 + rnd.IntN(k.w.IDs); id < k.w.IDs && len(n.children) < 2; id += 1 + rnd.IntN(k.w.IDs/2) {
			n.children = append(n.children, &node{address: k.w.address(n.cache, id, false)})
		}
		n.level, lists[i] = l.newPart(k.read), n.children
		n.level.workForKey(ctx, rnd, k.key(n))
	}
	return lists, l.work(ctx, rnd, true)
}

func (k *walk) build(ctx context.Context, n *node, children []ref) (ref, error) {
	w := k.w
	l, rnd := k.newLoad(k.outermost)
	// A TTL starts when the whole level has been built. That moment is known only if Build takes no time.
	slow := w.Caches[n.cache].TTL == 0
	if slow {
		k.openLoads = append(k.openLoads, l)
	} else {
		defer l.end()
	}
	k.checkNodes(l, n.children, children)
	if err := l.work(ctx, rnd, slow && rnd.oneIn(3)); err != nil {
		return 0, err
	}
	v := k.newValue(l, n)
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.add(v), nil
}

// newValue returns the value that l built for n. It also depends on what n's level read.
func (k *walk) newValue(l *load, n *node) *value {
	w := k.w
	w.mu.Lock()
	defer w.mu.Unlock()
	l.began = n.level.began
	level := n.level.withWhole()
	l.join(&level)
	return &value{address: n.address, load: l, keyBuilt: k.keyBuilt, ttl: w.Caches[n.cache].TTL}
}
