package fragment

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"html/template"

	"github.com/gencache/gencache"
)

// Hole stands for output that differs on every request, such as a greeting or a CSRF field. The fragments around it
// are cached with the hole in them, and Options.Holes[name] fills it each time, given arg.
//
// Inside another cache's loader it is filled at once, which keeps that load from being stored or shared. A name
// that the renderer does not have makes Render fail. Outside [Renderer.Render] nothing can fill it: the partial
// around it fails, and Hole returns an HTML comment that says so.
func Hole(ctx context.Context, name, arg string) template.HTML {
	h := hole{kind: functionHole, name: name, arg: arg}
	b, own := enclosingBody(ctx, h.String)
	if b == nil {
		return unfilled
	}
	x := b.render
	if own && b.template && x.holes[name] != nil {
		return template.HTML(b.mark(slot{hole: h})) //nolint:gosec // a marker
	}
	gencache.DontStore(ctx) // even unfilled, it must not be kept
	// After a failure nothing more is filled: a hole that calls holes would go on through every branch of a cycle.
	if err := cmp.Or(x.failure(), checkDepth(ctx)); err != nil {
		x.fail(err)
		return unfilled
	}
	out, attachments, err := x.fill(ctx, output{holes: []hole{h}})
	if err != nil {
		x.fail(err)
		return unfilled
	}
	attachAll(ctx, attachments)
	return template.HTML(out) //nolint:gosec // holes escape their own output
}

const unfilled = "<!-- fragment: this hole could not be filled -->"

// hole is a place in a fragment that is filled for each request.
type hole struct {
	at        int
	kind      holeKind
	name, arg string
}

// holeKind says what fills a hole. The values are stored (docs/formats.md).
type holeKind byte

const (
	functionHole    holeKind = 'h' // Hole
	tokenHole       holeKind = 't' // Token
	queryTokenHole  holeKind = 'q' // Token, escaped for a URL's query
	scriptTokenHole holeKind = 'j' // Token, escaped for JavaScript
	slotHole        holeKind = 's' // Attached
)

func (k holeKind) isToken() bool {
	return k == tokenHole || k == queryTokenHole || k == scriptTokenHole
}

func (h hole) String() string {
	switch h.kind {
	case functionHole:
		return fmt.Sprintf("hole %q", h.name)
	case slotHole:
		return fmt.Sprintf("Attached(%q)", h.name)
	}
	return fmt.Sprintf("token %q", h.name)
}

// fill returns o with its holes filled, and what it and they attach.
func (x *render) fill(ctx context.Context, o output) ([]byte, []attached, error) {
	if len(o.holes) > 0 {
		gencache.DontStore(ctx)
	}
	var out bytes.Buffer
	b := &body{render: x}
	err := b.enter(ctx, func(ctx context.Context) error { return b.fill(ctx, &out, o) })
	return out.Bytes(), b.attachments(), err
}

// fill writes o. Its attachments join those that its holes make, in the order of plain rendering.
func (b *body) fill(ctx context.Context, out *bytes.Buffer, o output) error {
	out.Grow(len(o.text))
	done := 0 // how much of the text has been written
	attachments := o.attachments
	for i := 0; ; i++ {
		for ; len(attachments) > 0 && attachments[0].after <= i; attachments = attachments[1:] {
			var html bytes.Buffer
			if err := b.fill(ctx, &html, attachments[0].html); err != nil {
				return err
			}
			b.attach(attached{slot: attachments[0].slot, html: html.String()})
		}
		if i == len(o.holes) {
			out.WriteString(o.text[done:])
			return nil
		}
		h := o.holes[i]
		out.WriteString(o.text[done:h.at])
		if err := b.render.fillOne(ctx, out, h); err != nil {
			return err
		}
		done = h.at
	}
}

func (x *render) fillOne(ctx context.Context, out *bytes.Buffer, h hole) error {
	switch h.kind {
	case tokenHole, queryTokenHole, scriptTokenHole:
		value, err := x.token(h)
		out.WriteString(value)
		return err
	case slotHole:
		out.WriteString(x.marker(x.numbered(slot{hole: h}))) // a later hole may attach more
		return nil
	}
	if x.Renderer == nil {
		return fmt.Errorf("fragment: %v is outside Renderer.Render", h)
	}
	fill := x.holes[h.name]
	if fill == nil {
		return fmt.Errorf("fragment: %v is not in Options.Holes", h)
	}
	if err := fill(ctx, out, h.arg); err != nil {
		return fmt.Errorf("fragment: %v: %w", h, err)
	}
	return nil
}
