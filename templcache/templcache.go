// Package templcache caches the components of github.com/a-h/templ as nested fragments. Package
// [github.com/gencache/gencache/fragment] says how fragments are keyed and kept fresh.
//
// A page equals what templ would have written without the cache. Styles of css templates, functions of script
// templates and the blocks of a [templ.OnceHandle] appear once, at their first use, whichever fragments were hits.
// The CSP nonce of [templ.WithNonce] is that of the present request.
//
// fragment.Variant and fragment.Token are plain strings, and work in a component as they are.
package templcache

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"html/template"
	"io"
	"maps"

	"github.com/a-h/templ"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/fragment"
	"github.com/gencache/gencache/internal/engine"
)

// A Renderer is a cache of templ components. It is safe for concurrent use.
type Renderer struct {
	fragments *fragment.Renderer
	holes     holes // as the user gave them
}

type holes = map[string]func(ctx context.Context, w io.Writer, arg string) error

// markToken is the token whose value is the page's mark. Its prefix lets a template leave it unwritten.
const markToken = "gencache:templ"

// New is [fragment.New] for templ. Components are Go code, so o.Version should be a build id.
func New(s *gencache.Store, name string, o fragment.Options) (*Renderer, error) {
	if err := checkInternals(); err != nil {
		return nil, err
	}
	tokens := map[string]func(context.Context) string{}
	maps.Copy(tokens, o.Tokens)
	tokens[markToken] = func(ctx context.Context) string { return pageOf(ctx).mark }
	o.Tokens = tokens
	given := maps.Clone(o.Holes)
	o.Holes = maps.Clone(o.Holes)
	for name, fill := range o.Holes {
		if fill != nil {
			o.Holes[name] = func(ctx context.Context, w io.Writer, arg string) error {
				return record(ctx, w, func(ctx context.Context, w io.Writer) error { return fill(ctx, w, arg) })
			}
		}
	}
	fragments, err := fragment.New(s, name, o)
	if err != nil {
		return nil, err
	}
	return &Renderer{fragments, given}, nil
}

// page is one render of [Renderer.Page].
type page struct {
	// mark is random, so users' text cannot hold it. Until finish, it stands where the nonce belongs and around the
	// blocks of once handles. Fragments store it as a token.
	mark  string
	holes holes
}

type pageKey struct{}

func pageOf(ctx context.Context) *page {
	p, _ := ctx.Value(pageKey{}).(*page)
	return p
}

// Page returns c with the cached components inside it read from r, for [templ.Handler] or to Render. c itself is not
// cached. It should be the whole document, layout included.
//
// The result is written in one call, so [templ.Flush] has no effect. On an error nothing is written.
func (r *Renderer) Page(c templ.Component) templ.Component {
	return templ.ComponentFunc(func(ctx context.Context, w io.Writer) error {
		if c == nil || w == nil {
			return errors.New("templcache: the page or the writer is nil")
		}
		ctx = templ.InitializeContext(ctx)
		p := &page{mark: rand.Text(), holes: r.holes}
		body, w := selectFragments(ctx, c.Render, w)
		var marked, out bytes.Buffer
		inPage := engine.WithMarker(context.WithValue(ctx, pageKey{}, p), p.mark)
		err := r.fragments.Render(inPage, &marked, func(inner context.Context, w io.Writer) error {
			return record(inner, w, func(inner context.Context, w io.Writer) error {
				mark := templ.GetNonce(inner)
				err := body(inner, w)
				if nonce := templ.GetNonce(inner); nonce != mark { // the page set it, and not a middleware
					templ.WithNonce(ctx, nonce)
				}
				return err
			})
		})
		if err == nil {
			err = finish(ctx, &out, marked.String(), p.mark)
		}
		if err == nil {
			_, err = out.WriteTo(w)
		}
		return err
	})
}

// Hole is [fragment.Hole] as a component.
func Hole(name, arg string) templ.Component {
	return templ.ComponentFunc(func(ctx context.Context, w io.Writer) error {
		if discarding(ctx) {
			return nil
		}
		if inOtherDocument(ctx) && pageOf(ctx).holes[name] != nil {
			// A marker would be escaped there, so the hole is filled at once, for this request alone.
			gencache.DontStore(ctx)
			return pageOf(ctx).holes[name](ctx, w, arg)
		}
		return templ.Raw(fragment.Hole(ctx, name, arg)).Render(ctx, w)
	})
}

// Attach is [fragment.Attach] as a component. It attaches its children, and writes nothing:
//
//	@templcache.Attach("head") {
//		<script src="/map.js" nonce={ templ.GetNonce(ctx) }></script>
//	}
func Attach(slot string) templ.Component {
	return templ.ComponentFunc(func(ctx context.Context, _ io.Writer) error {
		if pageOf(ctx) == nil {
			fragment.Attach(ctx, slot, "") // nothing can show it
			return nil
		}
		var html bytes.Buffer
		if err := record(templ.ClearChildren(ctx), &html, templ.GetChildren(ctx).Render); err != nil {
			return err
		}
		fragment.Attach(ctx, slot, template.HTML(html.String())) //nolint:gosec // templ has escaped it
		return nil
	})
}

// Attached is [fragment.Attached] as a component.
func Attached(slot string) templ.Component {
	return templ.ComponentFunc(func(ctx context.Context, w io.Writer) error {
		if discarding(ctx) {
			return nil
		}
		return templ.Raw(fragment.Attached(ctx, slot)).Render(ctx, w)
	})
}
