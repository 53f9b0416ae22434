package fragment

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"html/template"
	"slices"

	"github.com/gencache/gencache"
)

// Attach asks for html, such as a stylesheet's link or a script, to be shown where the layout calls [Attached] with
// the same slot. The request is stored with the fragment and its ancestors, so it holds on hits too. Attach returns
// "", so that a template can call it where it would print.
//
// html is not escaped. It may hold a [Token], but no partial or hole. If the page does not show the slot, as in a
// response that replaces one part of a page, html is left out.
//
// Inside another cache's loader, Attach keeps that load from being stored or shared, for a hit there would lose it.
func Attach(ctx context.Context, slot string, html template.HTML) template.HTML {
	b, own := enclosingBody(ctx, func() string { return fmt.Sprintf("an attachment to slot %q", slot) })
	if b == nil {
		return ""
	}
	if !own || b.render.Renderer == nil {
		gencache.DontStore(ctx)
	}
	b.attach(attached{slot: slot, html: string(html)})
	return ""
}

// Attached stands for everything that the page, its fragments and its holes [Attach] to slot, whether they come before
// it or after. Each distinct attachment is shown once, in order of first use.
//
// Like a [Hole], it must be written unchanged as HTML content, keeps another cache's load around it from being
// stored, and fails its partial outside [Renderer.Render].
func Attached(ctx context.Context, slotName string) template.HTML {
	h := hole{kind: slotHole, name: slotName}
	b, own := enclosingBody(ctx, h.String)
	if b == nil {
		return unfilled
	}
	if own && b.template {
		return template.HTML(b.mark(slot{hole: h})) //nolint:gosec // a marker
	}
	gencache.DontStore(ctx)
	if b.render.Renderer == nil {
		b.render.failf("%v is outside Renderer.Render", h)
		return unfilled
	}
	return template.HTML(b.render.marker(b.render.numbered(slot{hole: h}))) //nolint:gosec // a marker
}

// attached is one call of Attach.
type attached struct {
	number     int64 // orders it among the markers of its body
	slot, html string
}

func (b *body) attach(a attached) {
	b.mu.Lock()
	defer b.mu.Unlock()
	a.number = b.render.markers.Add(1)
	b.attached = append(b.attached, a)
}

// attachments returns what has been attached to b. A load that outlives b may still add to that.
func (b *body) attachments() []attached {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.attached)
}

// attachAll hands the attachments of a nested render to the body around it.
func attachAll(ctx context.Context, list []attached) {
	for _, a := range list {
		Attach(ctx, a.slot, template.HTML(a.html)) //nolint:gosec // it was given as HTML
	}
}

// attachment is an attachment as a fragment stores it.
type attachment struct {
	after int // how many of the fragment's holes come before it; a hole may attach things too
	slot  string
	html  output // whose only holes are tokens
}

// numberedAttachment is an attachment of a layout. Its place among the holes is not known until the children are.
type numberedAttachment struct {
	number int64
	attachment
}

// gatherAttachments returns the distinct attachments of a layout and its children, in the order in which plain
// rendering would have made them. That is the order of the calls, which need not be that of the output.
func (l *layout) gatherAttachments(children []output) []attachment {
	if len(l.attachments) == 0 && !slices.ContainsFunc(children, func(o output) bool { return len(o.attachments) > 0 }) {
		return nil
	}
	type step struct {
		number      int64
		holes       int
		attachments []attachment
	}
	var steps []step
	for _, a := range l.attachments {
		steps = append(steps, step{a.number, 0, []attachment{a.attachment}})
	}
	for _, s := range l.slots {
		if s.call == nil {
			steps = append(steps, step{s.number, 1, nil})
			continue
		}
		steps = append(steps, step{s.number, len(children[0].holes), children[0].attachments})
		children = children[1:]
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.number, b.number) })

	var list []attachment
	seen := map[[3]string]bool{}
	holes := 0
	for _, s := range steps {
		for _, a := range s.attachments {
			if id := [3]string{a.slot, a.html.text, holesID(a.html.holes)}; !seen[id] {
				seen[id] = true
				list = append(list, attachment{holes + a.after, a.slot, a.html})
			}
		}
		holes += s.holes
	}
	return list
}

// holesID returns a string that is equal for equal lists of tokens.
func holesID(tokens []hole) (id string) {
	for _, h := range tokens {
		id += fmt.Sprintf("%d %c %q ", h.at, h.kind, h.name)
	}
	return id
}

// showAttachments replaces the markers of Attached in a finished page. It also returns the attachments whose slots
// the page does not show.
func (x *render) showAttachments(page []byte, all []attached) (finished []byte, unshown []attached, err error) {
	if !x.showsAttachments.Load() {
		return page, all, nil
	}
	l, err := (&body{render: x}).cut(page)
	if err != nil {
		return nil, nil, err
	}
	bySlot := map[string][]byte{}
	seen := map[[2]string]bool{}
	for _, a := range all {
		if id := [2]string{a.slot, a.html}; !seen[id] {
			seen[id] = true
			bySlot[a.slot] = append(bySlot[a.slot], a.html...)
		}
	}
	shown := map[string]bool{}
	finished = make([]byte, 0, len(page))
	for i, s := range l.slots {
		html := bySlot[s.hole.name]
		if s.hole.kind != slotHole || bytes.Contains(html, []byte(x.nonce)) {
			return nil, nil, errors.New("fragment: a hole wrote another template's Token, or attached the output of Attached")
		}
		shown[s.hole.name] = true
		finished = append(append(finished, l.text[i]...), html...)
	}
	finished = append(finished, l.text[len(l.slots)]...)
	return finished, slices.DeleteFunc(all, func(a attached) bool { return shown[a.slot] }), nil
}
