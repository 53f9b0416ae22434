package fragment

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/engine"
)

// byPartial groups nodes for Preload. One call gets one context, so a page that mixes locales has a group for each.
func byPartial(nodes []*node) (groups [][]*node) {
	index := map[[3]string]int{}
	for _, n := range nodes {
		id := [3]string{n.Record.name, n.Record.apart, n.Record.vary}
		i, ok := index[id]
		if !ok {
			i = len(groups)
			index[id] = i
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], n)
	}
	return groups
}

// preload runs Preload with the context of the group's first call. If it reads a variant that has another value for
// some of the calls, it runs again for those.
func (x *render) preload(ctx context.Context, group []*node) error {
	for len(group) > 0 {
		calls := make([]*call, len(group))
		for i, n := range group {
			calls[i] = n.Record
		}
		first := calls[0]
		b := &body{render: x, cached: true}
		var keep func(int)
		var shares []*body
		if err := x.walk.ForAll(x.contextFor(ctx, first), group, func(ctx context.Context) error {
			return b.enter(ctx, func(ctx context.Context) (err error) {
				keep, err = first.preload(ctx, calls)
				shares = b.sharesOf(calls)
				return err
			})
		}); err != nil {
			return first.wrap(err)
		}
		var others []*node
		for i, c := range calls {
			read := shares[i].variantsRead()
			if i > 0 && !x.agrees(c, read) {
				others = append(others, group[i])
				continue
			}
			l, err := shares[i].cut(nil)
			if err != nil {
				return c.wrap(err)
			}
			keep(i)
			c.read = read
			c.layout.attachments = l.attachments
		}
		group = others
	}
	return nil
}

// narrowed returns the body that records what a Preload reads or attaches under ctx, if that came from
// [gencache.ForKey]. In every other case it returns b.
func (b *body) narrowed(ctx context.Context) *body {
	if b.template || !b.cached || b.returned.Load() {
		return b
	}
	ctxState := engine.ContextStateOf(ctx)
	if ctxState == b.ctxState || ctxState.WithoutForKey() != b.ctxState {
		return b
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.forKeys == nil {
		b.forKeys = map[engine.ContextState]*body{}
	}
	if b.forKeys[ctxState] == nil {
		b.forKeys[ctxState] = &body{render: b.render, ctxState: ctxState, cached: true, ctx: b.ctx}
	}
	return b.forKeys[ctxState]
}

// sharesOf returns, for each call, what the Preload b has read and attached for it. As with dependencies, what was for
// a key that is not among the calls counts for all.
func (b *body) sharesOf(calls []*call) []*body {
	b.mu.Lock()
	forKeys := maps.Clone(b.forKeys)
	b.mu.Unlock()
	shares := slices.Repeat([]*body{b}, len(calls))
	if len(forKeys) == 0 {
		return shares
	}
	unmatched := maps.Clone(forKeys)
	own := make([]*body, len(calls))
	for i, c := range calls {
		ctxState := engine.ContextStateOf(gencache.ForKey(b.ctx, c.key))
		own[i] = forKeys[ctxState]
		delete(unmatched, ctxState)
	}
	common := b.joinedWith(slices.Collect(maps.Values(unmatched))...)
	for i := range shares {
		shares[i] = common
		if own[i] != nil {
			shares[i] = common.joinedWith(own[i])
		}
	}
	return shares
}

// joinedWith returns a body that has read and attached all that b and others have.
func (b *body) joinedWith(others ...*body) *body {
	joined := &body{render: b.render}
	for _, part := range append(others, b) {
		joined.variants = append(joined.variants, part.variantsRead()...)
		joined.attached = append(joined.attached, part.attachments()...)
	}
	slices.SortFunc(joined.attached, func(a, b attached) int { return cmp.Compare(a.number, b.number) })
	return joined
}
