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
	var out bytes.Buffer
	if err != nil {
		err = h.wrap(err)
	} else {
		err = x.fill(ctx, &out, h)
	}
	if err != nil {
		x.fail(err)
		return unfilled
	}
	return template.HTML(out.String()) //nolint:gosec // holes escape their own output
}

func (x *render) fill(ctx context.Context, w io.Writer, h hole) error {
	gencache.DontStore(ctx)
	if x.Renderer == nil {
		return fmt.Errorf("fragment: hole %q is outside Renderer.Render", h.name)
	}
	fill := x.holes[h.name]
	if fill == nil {
		return fmt.Errorf("fragment: hole %q is not in Options.Holes", h.name)
	}
	// A hole that calls holes is not told of their errors, and would go on through every branch of a cycle.
	if err := cmp.Or(x.failure(), checkDepth(ctx)); err != nil {
		return err
	}
	return x.atOnce(ctx, func(ctx context.Context) error { return h.wrap(fill(ctx, w, h.arg)) })
}

func (h hole) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("fragment: hole %q: %w", h.name, err)
}

// write fills the holes of a whole page and sends it.
func (x *render) write(ctx context.Context, w io.Writer, page output) error {
	var out bytes.Buffer
	out.Grow(len(page.text))
	done := 0
	for _, h := range page.holes {
		out.WriteString(page.text[done:h.at])
		if err := x.fill(ctx, &out, h); err != nil {
			return err
		}
		done = h.at
	}
	out.WriteString(page.text[done:])
	_, err := out.WriteTo(w)
	return err
}
