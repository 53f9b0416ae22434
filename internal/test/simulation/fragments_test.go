package simulation

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/gencache/gencache/fragment"
)

// fragments is the index of the renderer's settings and rows, after those of the caches.
const fragments = numCaches

// output is a rendered fragment. Bodies write it as JSON, so that the oracle can take a page apart.
type output struct {
	Value    ref
	Holes    []uint64 // each is filled with the seed of the read that rendered the page
	Children []output
}

// readKey is the context key of the read that holes are filled for.
type readKey struct{}

func (w *world) newRenderer(p *process) *fragment.Renderer {
	o := fragment.Options{
		Version: "1", TTL: w.Caches[fragments].TTL,
		Holes: map[string]func(context.Context, io.Writer, string) error{
			"reader": func(ctx context.Context, out io.Writer, _ string) error {
				fmt.Fprint(out, ctx.Value(readKey{}).(*read).seed)
				return nil
			},
		},
	}
	if w.Caches[fragments].Remote {
		o.Remote = p.host.remote
	}
	renderer, err := fragment.New(p.store, "fragments", o)
	must(err)
	return renderer
}

// page is the callbacks of one Render.
type page struct {
	walk
	partial *fragment.Partial[*node]
}

// render renders a page of fragments. It has rows of its own, and takes only the ids from records.
func (r *read) render(ctx context.Context, records []record) {
	r.cache = fragments
	r.keyBuilt = never.seq // the partial builds its own keys
	p := &page{walk: walk{read: r}}
	p.partial = &fragment.Partial[*node]{Name: "row", Key: p.key, Preload: p.preload, Body: p.body}
	defer p.endLoads()

	roots := make([]*node, len(records))
	for i, rec := range records {
		roots[i] = &node{address: r.w.address(fragments, rec.id, false)}
	}
	var text bytes.Buffer
	r.noteStart("Render", false)
	err := r.process.renderer.Render(context.WithValue(ctx, readKey{}, r), &text, func(ctx context.Context, out io.Writer) error {
		return p.writeList(ctx, out, roots)
	})
	if err != nil {
		r.w.expect(text.Len() == 0, "a Render that failed wrote %q", &text)
		r.checkError(ctx, err)
		return
	}
	var outputs []output
	if err := json.Unmarshal(text.Bytes(), &outputs); err != nil || len(outputs) != len(roots) {
		r.w.expect(false, "%v of %d fragments wrote %q", r, len(roots), &text)
		return
	}
	for i, o := range outputs {
		r.checkOutput(o)
		r.checkValue(roots[i].address, o.Value)
	}
}

func (p *page) writeList(ctx context.Context, out io.Writer, nodes []*node) error {
	fmt.Fprint(out, "[")
	for i, n := range nodes {
		if i > 0 {
			fmt.Fprint(out, ",")
		}
		if err := p.partial.Render(ctx, out, n); err != nil {
			return err
		}
	}
	fmt.Fprint(out, "]")
	return nil
}

func (p *page) preload(ctx context.Context, missed []*node) error {
	_, err := p.children(ctx, missed)
	return err
}

func (p *page) body(ctx context.Context, out io.Writer, n *node) error {
	w := p.w
	l, rnd := p.newLoad(p.outermost)
	p.openLoads = append(p.openLoads, l) // its TTL starts when its children are done too
	if err := l.work(ctx, rnd, rnd.oneIn(3)); err != nil {
		return err
	}
	v := p.newValue(l, n)
	v.children, v.hasHole = n.children, rnd.oneIn(6)
	w.mu.Lock()
	fmt.Fprintf(out, `{"Value":%d,"Holes":[`, w.add(v))
	w.mu.Unlock()
	if v.hasHole {
		fmt.Fprint(out, fragment.Hole(ctx, "reader", ""))
	}
	fmt.Fprint(out, `],"Children":`)
	err := p.writeList(ctx, out, n.children)
	fmt.Fprint(out, "}")
	return err
}

// checkOutput checks that a fragment holds what its body asked for, and that its holes were filled for r.
func (r *read) checkOutput(o output) {
	w := r.w
	for _, child := range o.Children {
		r.checkOutput(child)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	v := r.valueOf(o.Value)
	switch {
	case v == nil:
		return
	case len(o.Children) != len(v.children) || v.hasHole != (len(o.Holes) == 1):
		w.fail("a fragment lost or gained a child or a hole\nread: %v\noutput: %+v\nvalue: %v", r, o, v)
		return
	case v.hasHole && o.Holes[0] != r.seed:
		w.fail("a hole that was filled for another caller\nread: %v\nvalue: %v", r, v)
	case v.hasHole && r.outer != nil:
		r.outer.private = true
	}
	if !v.assembled {
		v.assemble(o.Children)
	}
}

// assemble makes a fragment depend on its children. A body returns before they are read, so the first page that holds
// the fragment is what tells the oracle which values they had. w.mu is held.
func (v *value) assemble(children []output) {
	r := v.read
	v.assembled, v.ended = true, min(v.ended, r.w.clock())
	for i, o := range children {
		if child := r.valueOf(o.Value); child != nil {
			r.requireValid(v.children[i].address, child)
			deps := child.allDependencies()
			deps.deadline = child.expires()
			v.join(&deps)
		}
	}
}
