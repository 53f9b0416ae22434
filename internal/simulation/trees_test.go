package simulation

import (
	"context"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/tree"
)

// node is a row in a tree. Its children have greater ids, so there is no cycle, and siblings may share one.
type node struct {
	address
	level    *load // the call of Children that expanded it
	children []*node
}

// walk is the callbacks of one Resolve. Its nodes have the keys that Fetch uses, so each waits for the other's loads.
type walk struct {
	*read
	outermost *moment
	slowLoads []*load
}

func (r *read) resolve(ctx context.Context, records []record) {
	roots := make([]*node, len(records))
	for i, rec := range records {
		roots[i] = &node{address: rec.address}
	}
	r.keyed = never.seq // the walk builds its own keys
	k := &walk{read: r}
	defer func() {
		for _, l := range k.slowLoads {
			l.end()
		}
	}()
	values, err := tree.Tree[*node, ref]{Key: k.key, Children: k.children, Build: k.build}.
		Resolve(ctx, r.begin("Resolve", false), roots...)
	if err != nil {
		r.judgeError(ctx, err)
		return
	}
	k.judgeNodes(r.outer, roots, values)
}

func (k *walk) judgeNodes(user *load, nodes []*node, values []ref) {
	k.w.expect(len(values) == len(nodes), "a tree has not one value per node")
	for i, v := range values {
		k.judgeFor(user, nodes[i].address, v)
	}
}

func (k *walk) key(n *node) gencache.Key { return k.process.record(n.address).key }

func (k *walk) children(ctx context.Context, missed []*node) ([][]*node, error) {
	l, d := k.newLoad(k.outermost)
	defer l.end()
	k.outermost = &l.outermost
	lists := make([][]*node, len(missed))
	for i, n := range missed {
		for id := n.id + 1 + d.IntN(k.w.IDs); id < k.w.IDs && len(n.children) < 2; id += 1 + d.IntN(k.w.IDs/2) {
			n.children = append(n.children, &node{address: k.w.address(n.cache, id, false)})
		}
		n.level, lists[i] = l, n.children
	}
	return lists, l.work(ctx, d, true)
}

func (k *walk) build(ctx context.Context, n *node, children []ref) (ref, error) {
	w := k.w
	l, d := k.newLoad(k.outermost)
	// A TTL starts when the whole level has been built. That moment is known only if Build takes no time.
	slow := w.Caches[n.cache].TTL == 0
	if slow {
		k.slowLoads = append(k.slowLoads, l)
	} else {
		defer l.end()
	}
	k.judgeNodes(l, n.children, children)
	if err := l.work(ctx, d, slow && d.oneIn(3)); err != nil {
		return 0, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	l.began = n.level.began
	l.join(&n.level.basis)
	return w.add(&value{address: n.address, load: l, keyed: k.keyed, ttl: w.Caches[n.cache].TTL}), nil
}
