package fragment

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/engine/unfold"
	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/value/size"
)

// render is one walk through the partials of a document's page, or of a partial that is rendered at once.
type render struct {
	*document
	resolving atomic.Bool           // templates are still being run
	failed    atomic.Pointer[error] // by a Hole, which cannot return its error

	walk    *unfold.Walk[*call, output]
	walkCtx context.Context   // that it began with
	sources map[string]source // by the name of the partial
}

type node = unfold.Node[*call, output]

func (x *render) fail(err error) { x.failed.CompareAndSwap(nil, &err) }

func (x *render) failf(format string, args ...any) { x.fail(fmt.Errorf("fragment: "+format, args...)) }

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
	x.walk.Expand = x.expand
	x.walk.Label = func(c *call) (string, key.Key) { return c.name, key.Key(c.key) }
	x.walk.Build, x.walk.Source = x.build, size.FromModule
	x.walk.Variants, x.walk.Same = variantKeys{x}, x.sameVariants
	l, err := (&body{render: x, template: true}).run(ctx, page)
	if err == nil {
		err = x.addChildren(nil, l)
	}
	if err != nil {
		return output{}, err
	}
	children, err := x.walk.Run()
	// The key of a loader around this render holds no variants. An error, which it may keep, can depend on any of them.
	if err != nil && len(x.variants) > 0 || slices.ContainsFunc(children, func(o output) bool { return len(o.variants) > 0 }) {
		gencache.DontStore(ctx)
	}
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
		k := key.Key(gencache.NewKey(c.name, c.vary, c.key))
		if err := x.walk.Add(parent, &k, c); err != nil {
			return err
		}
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

func (x *render) runBody(ctx context.Context, n *node) error {
	c := n.Record
	if now := c.currentKey(); now.Identity() != c.key.Identity() {
		return c.wrap(fmt.Errorf("the record of %v was replaced by that of %v", c.key, now))
	} else if !sameAddress(now, c.key) {
		n.Load.Collector.MakePrivate(event.OtherVersion)
	}
	b := &body{render: x, template: true, cached: true}
	l, err := b.run(n.Load.Context(x.contextFor(ctx, c)), c.body)
	if err != nil {
		return c.wrap(err)
	}
	l.attachments = slices.Concat(c.layout.attachments, l.attachments)
	c.bodyCtx, c.layout, c.read = b.ctx, l, slices.Concat(c.read, b.variantsRead())
	return x.addChildren(n, c.layout)
}

// build puts a fragment together, once its children are done.
func (x *render) build(n *node, children []output) (output, error) {
	variants, keyable := x.variantsOf(n.Record, children)
	if !keyable {
		n.Load.Collector.MakePrivate(event.DontStore)
	}
	o := n.Record.layout.assemble(children)
	o.variants = variants
	return o, nil
}

func sameAddress(a, b gencache.Key) bool { return key.SameAddress((*key.Key)(&a), (*key.Key)(&b)) }

// contextFor returns the context for the Preload or the Body of c, within the load of its level. It has the values that
// c was called with, and ends with the render: the template that made the call has returned, and may have cancelled
// its own.
func (x *render) contextFor(level context.Context, c *call) context.Context {
	ctx := resume(level, c.ctx)
	if !identical(level, x.walkCtx) {
		ctx.base = x.walkCtx
	}
	return ctx
}
