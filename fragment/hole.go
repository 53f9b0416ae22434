package fragment

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"html/template"
	"io"

	"github.com/gencache/gencache"
)

// Hole stands for output that differs on every request, such as a greeting or a CSRF field. The fragments around it
// are cached with the hole in them, and Options.Holes[name] fills it each time, given arg.
//
// Inside another cache's loader it is filled at once, which keeps that load from being stored or shared. A name
// that the renderer does not have makes Render fail. Outside [Renderer.Render] nothing can fill it: the partial
// around it fails, and Hole returns an HTML comment that says so.
func Hole(ctx context.Context, name, arg string) template.HTML {
	const unfilled = "<!-- fragment: this hole could not be filled -->"
	b := bodyOf(ctx)
	if b == nil {
		gencache.DontStore(ctx)
		return unfilled
	}
	x, h := b.render, hole{name: name, arg: arg}
	later, err := b.defers(ctx)
	if later && x.holes[name] != nil {
		return template.HTML(b.mark(slot{hole: h})) //nolint:gosec // a marker
	}
	gencache.DontStore(ctx) // even unfilled, it must not be kept
	if err != nil {
		x.fail(h.wrap(err))
		return unfilled
	}
	// After a failure nothing more is filled: a hole that calls holes would go on through every branch of a cycle.
	var out bytes.Buffer
	if err = cmp.Or(x.failure(), checkDepth(ctx)); err == nil {
		err = x.fill(ctx, &out, output{holes: []hole{h}})
	}
	if err != nil {
		x.fail(err)
		return unfilled
	}
	return template.HTML(out.String()) //nolint:gosec // holes escape their own output
}

func (h hole) wrap(err error) error { return fmt.Errorf("fragment: hole %q: %w", h.name, err) }

// fill writes o with its holes filled.
func (x *render) fill(ctx context.Context, out *bytes.Buffer, o output) error {
	if len(o.holes) > 0 {
		gencache.DontStore(ctx)
	}
	out.Grow(len(o.text))
	return x.atOnce(ctx, func(ctx context.Context) error {
		done := 0
		for _, h := range o.holes {
			out.WriteString(o.text[done:h.at])
			if err := x.fillOne(ctx, out, h); err != nil {
				return err
			}
			done = h.at
		}
		out.WriteString(o.text[done:])
		return nil
	})
}

func (x *render) fillOne(ctx context.Context, w io.Writer, h hole) error {
	if x.Renderer == nil {
		return fmt.Errorf("fragment: hole %q is outside Renderer.Render", h.name)
	}
	fill := x.holes[h.name]
	if fill == nil {
		return fmt.Errorf("fragment: hole %q is not in Options.Holes", h.name)
	}
	if err := fill(ctx, w, h.arg); err != nil {
		return h.wrap(err)
	}
	return nil
}
