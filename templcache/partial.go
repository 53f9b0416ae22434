package templcache

import (
	"context"
	"errors"
	"io"
	"reflect"

	"github.com/a-h/templ"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/fragment"
	"github.com/gencache/gencache/internal/key"
)

// Cached returns view with its output cached under name and the record's key. It is short for a [Partial].
func Cached[R gencache.Record](name string, view func(R) templ.Component) func(R) templ.Component {
	keyOf := func(r R) gencache.Key {
		if keys.HidesFields(reflect.TypeOf(r)) {
			return gencache.NewKey(r)
		}
		return r.CacheKey()
	}
	return (&Partial[R]{Name: name, Key: keyOf, View: view}).Component
}

// keys finds the types that only embed a Record. Their other fields count in a key too.
var keys = key.NewBuilder(reflect.TypeFor[gencache.Record](), nil)

// A Partial is a cached component that shows a record of type R. Name, Key and Preload are those of
// [fragment.Partial].
type Partial[R any] struct {
	Name    string
	Key     func(R) gencache.Key
	Preload func(ctx context.Context, missed []R) error
	// View returns the component. Children are not part of the key, so it is an error for it to render any.
	View func(R) templ.Component
}

// Component returns the cached component of r. Outside [Renderer.Page], as in a unit test, it renders without the
// cache.
func (p *Partial[R]) Component(r R) templ.Component {
	return templ.ComponentFunc(func(ctx context.Context, w io.Writer) error {
		if p == nil || p.Name == "" || p.Key == nil || p.View == nil {
			return errors.New("templcache: a Partial needs a Name, a Key and a View")
		}
		if pageOf(ctx) == nil {
			return p.renderOutsidePage(ctx, w, r)
		}
		if discarding(ctx) || inOtherDocument(ctx) {
			return p.renderUncached(ctx, w, r)
		}
		partial := &fragment.Partial[R]{Name: p.Name, Key: p.Key, Preload: p.Preload, Body: p.body}
		if hasChildren(ctx) {
			// This alone is no error: templ.Flush, templ.Fragment and once handles leave their block in the context.
			// What was stored without children is no answer, for it may have asked for them and found none.
			partial.Name += " with children"
			ctx = templ.WithChildren(ctx, refusedChildren)
		}
		return partial.Render(withoutSelection(ctx), viewWriter{w, p.View}, r)
	})
}

func (p *Partial[R]) body(ctx context.Context, w io.Writer, r R) error {
	return record(ctx, w, p.View(r).Render)
}

var refusedChildren = templ.ComponentFunc(func(context.Context, io.Writer) error {
	return errors.New("templcache: a cached component rendered its children, which are not in its key; cache what is inside them instead")
})

func hasChildren(ctx context.Context) bool {
	children, ok := templ.GetChildren(ctx).(templ.ComponentFunc)
	return !ok || reflect.ValueOf(children).Pointer() != reflect.ValueOf(templ.NopComponent).Pointer()
}

// renderOutsidePage leaves it to package fragment to render r uncached. Under a plain fragment.Renderer the output
// would be stored with one request's nonce and once-only parts, which shows in the Body getting another writer.
func (p *Partial[R]) renderOutsidePage(ctx context.Context, w io.Writer, r R) error {
	type callersWriter struct{ io.Writer }
	partial := &fragment.Partial[R]{Name: p.Name, Key: p.Key, Preload: p.Preload, Body: func(ctx context.Context, w io.Writer, r R) error {
		direct, ok := w.(callersWriter)
		if !ok {
			return errors.New("a cached templ component needs a renderer from templcache.New, not from fragment.New")
		}
		return p.View(r).Render(ctx, direct.Writer)
	}}
	return partial.Render(ctx, callersWriter{w}, r)
}

func (p *Partial[R]) renderUncached(ctx context.Context, w io.Writer, r R) error {
	// The fragment around r depends on the generations of its key, as it would if r were cached.
	k := key.Key(p.Key(r))
	for scope := range key.Generations(k.Gens()) {
		gencache.DependOn(ctx, gencache.Scope(scope))
	}
	records := []R{r}
	if p.Preload != nil {
		if err := p.Preload(ctx, records); err != nil {
			return err
		}
	}
	return p.View(records[0]).Render(ctx, w)
}

// viewWriter tells package fragment which function renders a partial. Its Body is the same for all partials here.
type viewWriter struct {
	io.Writer
	view any
}

func (w viewWriter) PartialSource() any { return w.view }
