package fragment

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/engine/unfold"
	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/key"
)

// render is one walk through the partials of a document's page, or of a partial that is rendered at once.
type render struct {
	*document
	resolving atomic.Bool           // templates are still being run
	failed    atomic.Pointer[error] // by a Hole, which cannot return its error

	walk    *unfold.Walk[*call, output]
	walkCtx context.Context  // that it began with
	claimed map[string]*call // the last call of each name, which spares most calls the renderer's lock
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
	x.claimed = map[string]*call{}
	x.walk.Expand = x.expand
	x.walk.Label = func(c *call) (string, key.Key) { return c.name, key.Key(c.key) }
	x.walk.Build = x.build
	x.walk.Variants = variantKeys{x}
	x.walk.Same = x.sameVariants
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
		if err := x.claimName(c); err != nil {
			return c.wrap(err)
		}
		k := x.keyOf(c, nil)
		if err := x.walk.Add(parent, &k, c); err != nil {
			return err
		}
	}
	return nil
}

func (x *render) claimName(c *call) (err error) {
	if last := x.claimed[c.name]; last != nil && last.source == c.source {
		c.apart = last.apart
		return nil
	}
	x.claimed[c.name] = c
	c.apart, err = x.names.claim(c.name, c.source, x.nonce)
	return err
}

// expand runs the preloads and then the bodies of one level.
func (x *render) expand(ctx context.Context, missed []*node) error {
	for _, n := range missed {
		c := n.Record
		if now := c.currentKey(); !sameAddress(now, c.key) {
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
	now := c.currentKey()
	if now.Identity() != c.key.Identity() {
		return c.wrap(fmt.Errorf("the record of %v was replaced by that of %v", c.key, now))
	}
	if !sameAddress(now, c.key) {
		n.Load.Collector.MakePrivate(event.OtherVersion)
	}
	b := &body{render: x, template: true, cached: true}
	var l layout
	var err error
	n.Load.Run(func() { l, err = b.run(n.Load.Context(x.contextFor(ctx, c)), c.body) })
	if err != nil {
		return c.wrap(err)
	}
	l.attachments = slices.Concat(c.layout.attachments, l.attachments)
	c.bodyCtx = b.ctx
	c.layout = l
	c.read = slices.Concat(c.read, b.variantsRead())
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

// document is one call of Renderer.Render. The partials that holes, preloads and other caches' loaders render at once
// belong to the same document. Without a Renderer, it is a partial that renders uncached.
type document struct {
	*Renderer
	ctx     context.Context // as given to Render
	nonce   string
	markers atomic.Int64 // the last number that was given to a marker or an attachment

	portable         sync.Map    // from a marker's number to its hole, for those that any template may write
	showsAttachments atomic.Bool // one of them is of Attached

	mu          sync.Mutex
	tokenValues map[string]func() string // by name
}

// write renders page to w in one call. Only the outermost page of a document knows all the attachments, so a nested
// one leaves the markers of Attached in place. Whatever is not shown is attached to the body around it, if any.
func (d *document) write(ctx context.Context, w io.Writer, page func(context.Context, io.Writer) error, outermost bool) error {
	if err := checkDepth(ctx); err != nil {
		return err
	}
	x := &render{document: d, walk: unfold.Begin[*call](ctx, d.cache), walkCtx: ctx}
	whole, err := x.resolve(ctx, page)
	if err != nil {
		return err
	}
	out, attachments, err := x.fill(ctx, whole)
	if err == nil && outermost {
		out, attachments, err = x.showAttachments(out, attachments)
	}
	if err != nil {
		return err
	}
	attachAll(ctx, attachments)
	_, err = bytes.NewBuffer(out).WriteTo(w)
	return err
}

// enclosingBody returns the body that a call of Variant, Token, Attach, Attached or Hole belongs to. The body is nil
// outside any render, and after a misuse, which fails the render. own is false if the result of the call will not
// be part of that body's output, as in another cache's loader.
func enclosingBody(ctx context.Context, what func() string) (b *body, own bool) {
	if b = bodyOf(ctx); b != nil {
		b = b.narrowed(ctx)
		own, err := b.owns(ctx)
		if err == nil {
			return b, own
		}
		b.render.failf("%s: %w", what(), err)
	}
	gencache.DontStore(ctx)
	return nil, false
}
