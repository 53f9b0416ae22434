package fragment

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"html/template"
	"io"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/validity/deps"
	"github.com/gencache/gencache/internal/value/clone"
)

// A Partial is a cached piece of a page, rendered from a record of type R.
//
// Its key must change when anything that it shows does, nested partials included, or else those must depend on a
// scope: a fragment inherits the generations and deadlines of what is inside it, but not their record versions.
type Partial[R any] struct {
	// Name sets this partial's fragments apart from those of the renderer's other partials. Another Body under the
	// same name is an error.
	Name string
	// Key returns the key of a record's fragment.
	Key func(R) gencache.Key
	// Preload, which is optional, fills in missed[i] with what Body needs, in one query. It is called once per
	// level, for the records that missed. What it depends on, attaches or reads with [Variant] applies to all of them,
	// unless its context came from [gencache.ForKey].
	//
	// If it puts another version of the record there, that is rendered but not stored, so Key must not read what it
	// fills in. Another record is an error.
	Preload func(ctx context.Context, missed []R) error
	// Body renders one record. It runs after the template that called the partial has returned, so what r points
	// to must not change meanwhile; a record whose key did is an error. Its error goes to Renderer.Render, and not
	// to that template.
	Body func(ctx context.Context, w io.Writer, r R) error
}

// Render writes the fragment of r to w.
//
// Inside [Renderer.Render] it writes a marker that stands for the fragment, or, from another cache's loader, the
// fragment itself. Outside, it renders without the cache.
func (p *Partial[R]) Render(ctx context.Context, w io.Writer, r R) error {
	if p == nil || p.Name == "" || p.Key == nil || p.Body == nil {
		return errors.New("fragment: a Partial needs a Name, a Key and a Body")
	}
	b := bodyOf(ctx)
	if b == nil || b.render.Renderer == nil {
		return p.renderUncached(ctx, w, r)
	}
	own, err := b.owns(ctx)
	if err != nil {
		err = fmt.Errorf("fragment: partial %q: %w", p.Name, err)
		b.render.fail(err)
		return err
	}
	s := sourceOf(reflect.TypeFor[R](), p.Body)
	if adapter, ok := w.(adapterWriter); ok {
		s = sourceOf(s.record, adapter.PartialSource())
	}
	if !own || !b.template {
		// A marker would not reach a template that can resolve it, so the fragment is rendered at once.
		return b.render.write(ctx, w, func(ctx context.Context, w io.Writer) error { return p.putOff(ctx, w, r, s) }, false)
	}
	return p.putOff(ctx, w, r, s)
}

// putOff writes a marker for the fragment of r. The body of ctx is a template that can resolve it.
func (p *Partial[R]) putOff(ctx context.Context, w io.Writer, r R, s source) error {
	b := bodyOf(ctx)
	bound := &boundPartial[R]{p, r}
	if holdsRawBytes(s.record) {
		clone.Detach(&bound.record) // the next row will overwrite them before Body runs
	}
	c := &call{bound: bound, name: p.Name, key: p.Key(r), source: s, ctx: ctx}
	if err := c.key.Err(); err != nil {
		return c.wrap(err)
	}
	if b.render.vary != nil {
		c.vary = b.render.vary(ctx)
	}
	_, err := io.WriteString(w, b.mark(slot{call: c}))
	return err
}

var rawBytesTypes sync.Map // from a reflect.Type to whether it holds raw bytes

// holdsRawBytes reports whether t is a sql.RawBytes, or a struct with one among its fields.
func holdsRawBytes(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return t == reflect.TypeFor[sql.RawBytes]()
	}
	if known, ok := rawBytesTypes.Load(t); ok {
		return known.(bool)
	}
	holds := slices.ContainsFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return holdsRawBytes(f.Type) })
	rawBytesTypes.Store(t, holds)
	return holds
}

// HTML is [Partial.Render] for a [template.FuncMap].
func (p *Partial[R]) HTML(ctx context.Context, r R) (template.HTML, error) {
	var out strings.Builder
	if err := p.Render(ctx, &out, r); err != nil {
		return "", err
	}
	return template.HTML(out.String()), nil //nolint:gosec // a marker, or what Body wrote
}

func (p *Partial[R]) renderUncached(ctx context.Context, w io.Writer, r R) error {
	if err := checkDepth(ctx); err != nil {
		return err
	}
	if deps.From(ctx) != nil { // that loader depends on the key's generations, as it would inside Render
		k := key.Key(p.Key(r))
		for scope := range key.Generations(k.Gens()) {
			gencache.DependOn(ctx, gencache.Scope(scope))
		}
	}
	uncached := &body{render: &render{document: &document{}}}
	return uncached.enter(ctx, func(ctx context.Context) error {
		records := []R{r}
		if p.Preload != nil {
			if err := p.Preload(ctx, records); err != nil {
				return err
			}
		}
		return p.Body(ctx, w, records[0])
	})
}

// call is one use of a partial, whose body has been put off.
type call struct {
	bound
	name   string
	vary   string
	key    gencache.Key
	source source
	apart  string          // is added to its keys, unless it is empty: see names.claim
	ctx    context.Context // where it was called, for its values
	values []variant       // of the variants in ctx, as far as they have been asked for

	// Once its preload and its body have run:
	bodyCtx *bodyContext
	layout  layout
	read    []variant // by those two, and not by its children
}

func (c *call) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("fragment: partial %q: %w", c.name, err)
}

// bound is a partial with its record, without their type.
type bound interface {
	currentKey() gencache.Key
	// preload runs Preload for calls, which are of the same partial. keep then gives call i the record that it filled in.
	preload(ctx context.Context, calls []*call) (keep func(i int), err error)
	body(ctx context.Context, w io.Writer) error
}

type boundPartial[R any] struct {
	partial *Partial[R]
	record  R
}

func (b *boundPartial[R]) currentKey() gencache.Key { return b.partial.Key(b.record) }

func (b *boundPartial[R]) body(ctx context.Context, w io.Writer) error {
	return b.partial.Body(ctx, w, b.record)
}

func (b *boundPartial[R]) preload(ctx context.Context, calls []*call) (keep func(int), err error) {
	if b.partial.Preload == nil {
		return func(int) {}, nil
	}
	records := make([]R, len(calls))
	for i, c := range calls {
		records[i] = c.bound.(*boundPartial[R]).record
	}
	keep = func(i int) { calls[i].bound.(*boundPartial[R]).record = records[i] }
	return keep, b.partial.Preload(ctx, records)
}
