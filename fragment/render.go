package fragment

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/engine"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/unfold"
)

// render is one call of Renderer.Render. Without a Renderer, it is a partial that renders uncached.
type render struct {
	*Renderer
	nonce     string
	resolving atomic.Bool // templates are still being run
	markers   atomic.Int64
	failed    atomic.Pointer[error] // by a Hole, which cannot return its error

	walk    *unfold.Walk[*call, output]
	sources map[string]source // by the name of the partial
}

type node = unfold.Node[*call, output]

func (x *render) fail(err error) { x.failed.CompareAndSwap(nil, &err) }

func (x *render) failure() error {
	if err := x.failed.Load(); err != nil {
		return *err
	}
	return nil
}

// resolve returns the whole page, with its holes still open.
func (x *render) resolve(ctx context.Context, page func(context.Context, io.Writer) error) (output, error) {
	x.resolving.Store(true)
	defer x.resolving.Store(false)
	x.sources = map[string]source{}
	x.walk.Expand = func(missed []*node) error { return x.expand(ctx, missed) }
	x.walk.Build = func(n *node, children []output) (output, error) { return n.Record.layout.assemble(children), nil }
	l, err := x.run(ctx, page)
	if err == nil {
		err = x.addChildren(nil, l)
	}
	if err != nil {
		return output{}, err
	}
	children, err := x.walk.Run()
	if err != nil {
		return output{}, err
	}
	return l.assemble(children), nil
}

func (x *render) addChildren(parent *node, l layout) error {
	for _, s := range l.slots {
		c := s.call
		if c == nil {
			continue
		}
		if known, ok := x.sources[c.name]; !ok {
			x.sources[c.name] = c.source()
		} else if !known.same(c.source()) {
			return c.wrap(errors.New("another partial has this name, and they would share fragments"))
		}
		var label *engine.Label
		if x.walk.Tracing() {
			label = &engine.Label{Partial: c.name, Key: key.Key(c.key)}
		}
		k := key.Key(gencache.NewKey(c.name, c.vary, c.key))
		x.walk.Add(parent, &k, c, label)
	}
	return nil
}

// expand runs the preloads and then the bodies of one level.
func (x *render) expand(ctx context.Context, missed []*node) error {
	for _, n := range missed {
		if c, now := n.Record, n.Record.currentKey(); !sameAddress(now, c.key) {
			return c.wrap(fmt.Errorf("the record changed from %v to %v before its Body ran; is a pointer reused?", c.key, now))
		}
	}
	for _, group := range byPartial(missed) {
		if err := x.preload(ctx, group); err != nil {
			return err
		}
	}
	for _, n := range missed {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := x.runBody(ctx, n); err != nil {
			return err
		}
	}
	return nil
}

// byPartial groups nodes for Preload. One call gets one context, so a page that mixes locales has a group for each.
func byPartial(nodes []*node) (groups [][]*node) {
	index := map[[2]string]int{}
	for _, n := range nodes {
		id := [2]string{n.Record.name, n.Record.vary}
		i, ok := index[id]
		if !ok {
			i, index[id], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], n)
	}
	return groups
}

func (x *render) preload(ctx context.Context, group []*node) error {
	calls := make([]*call, len(group))
	for i, n := range group {
		calls[i] = n.Record
	}
	first := calls[0]
	return first.wrap(x.walk.ForAll(resume(ctx, first), group, func(ctx context.Context) error {
		return x.atOnce(ctx, func(ctx context.Context) error { return first.preload(ctx, calls) })
	}))
}

func (x *render) runBody(ctx context.Context, n *node) (err error) {
	c := n.Record
	if now := c.currentKey(); now.Identity() != c.key.Identity() {
		return c.wrap(fmt.Errorf("the record of %v was replaced by that of %v", c.key, now))
	} else if !sameAddress(now, c.key) {
		n.Frame.Withhold(engine.OtherVersion)
	}
	if c.layout, err = x.run(n.Frame.Context(resume(ctx, c)), c.body); err != nil {
		return c.wrap(err)
	}
	return x.addChildren(n, c.layout)
}

func sameAddress(a, b gencache.Key) bool { return key.SameAddress((*key.Key)(&a), (*key.Key)(&b)) }

// resume returns a context with the values that c was called with. It ends with the render, for the template that
// made the call has returned, and may have cancelled its own.
func resume(render context.Context, c *call) context.Context {
	return resumed{render, context.WithoutCancel(c.ctx)}
}

type resumed struct {
	context.Context
	values context.Context
}

func (r resumed) Value(key any) any { return r.values.Value(key) }
