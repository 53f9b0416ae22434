// Package fragment caches the nested parts of a page, written as ordinary templates, with one cache read per level.
//
// Inside [Renderer.Render], a [Partial] does not run where it is called. It leaves a marker, and the template goes
// on. When the template has returned, all its markers are read from the cache at once, the misses are rendered in
// the same way, and the results are put in place. The output is what plain rendering would have given.
//
// So the output of a partial or a [Hole] must be written as it is, as HTML content. A template that escapes, cuts
// or drops it, as html/template does inside attributes, scripts and styles, gets an error.
//
// A fragment is shared by all requests, so what it shows of one must come through this package:
//
//   - a [Variant], such as the role, has few values, and the fragment is kept for each;
//   - a [Hole], such as a greeting, is rendered for each request;
//   - a [Token], such as a CSP nonce, is a hole that may stand in an attribute.
//
// A fragment can also [Attach] a stylesheet or a script to the page, which the layout shows with [Attached].
package fragment

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/engine"
)

// Options is the settings of a [Renderer].
type Options struct {
	// Version is required, and must change whenever any template does: use [Digest], or a build id.
	Version string
	// Vary returns what every fragment depends on besides its record, such as the locale or the theme.
	Vary func(context.Context) string
	// Variants give the value of each [Variant], by name: what only some fragments depend on, such as the role. They
	// are called with the context of a partial's call, on hits too, so they should only look a value up.
	Variants map[string]func(context.Context) string
	// Tokens give the value of each [Token], by name. Each is called at most once for a Render, with its context.
	Tokens map[string]func(context.Context) string
	// Holes write the output of each [Hole], by name, with the context given to Render. They must escape what they
	// write.
	Holes map[string]func(ctx context.Context, w io.Writer, arg string) error
	// TTL is how long a fragment is fresh. With 0 it stays until it is evicted or outdated.
	TTL time.Duration
	// Remote shares fragments between processes.
	Remote gencache.Remote
}

// A Renderer is a cache of fragments. It is safe for concurrent use.
type Renderer struct {
	cache *engine.Cache[output]
	vary  func(context.Context) string
	holes map[string]func(ctx context.Context, w io.Writer, arg string) error

	tokens, variants map[string]func(context.Context) string
	variantNames     nameSet // all of them
	known            knownSets
	names            names
}

// New adds a cache of fragments to s, under name.
func New(s *gencache.Store, name string, o Options) (*Renderer, error) {
	if o.Version == "" {
		return nil, errors.New("fragment: Options.Version is required, so that a template edit takes effect; see Digest")
	}
	for name, fill := range o.Holes {
		if fill == nil {
			return nil, fmt.Errorf("fragment: Options.Holes[%q] is nil", name)
		}
	}
	for option, functions := range map[string]map[string]func(context.Context) string{"Variants": o.Variants, "Tokens": o.Tokens} {
		for name, get := range functions {
			if get == nil {
				return nil, fmt.Errorf("fragment: Options.%s[%q] is nil", option, name)
			}
		}
	}
	c, err := gencache.New(s, name, gencache.Options[output]{
		TTL: o.TTL, Remote: o.Remote, Version: o.Version, Size: output.size, Shared: true, Codec: outputCodec{},
	})
	if err != nil {
		return nil, err
	}
	cache := (*engine.Cache[output])(c)
	cache.LoadsOnly()
	return &Renderer{
		cache: cache, vary: o.Vary,
		holes: maps.Clone(o.Holes), tokens: maps.Clone(o.Tokens), variants: maps.Clone(o.Variants),
		variantNames: slices.Sorted(maps.Keys(o.Variants)),
	}, nil
}

// Render runs page, which is not cached itself, resolves the partials that it calls, fills the holes, and writes
// the result to w in one call. On any error before that it writes nothing.
//
// page, and each Body, must pass the context that it was given to the partials and holes that it calls. They may
// nest 1,000 deep.
func (r *Renderer) Render(ctx context.Context, w io.Writer, page func(context.Context, io.Writer) error) error {
	if page == nil || w == nil {
		return errors.New("fragment: the page or the writer is nil")
	}
	nonce := rand.Text()
	ctx = engine.WithMarker(ctx, nonce)
	d := &document{Renderer: r, ctx: ctx, nonce: nonce}
	return d.write(ctx, w, page, true)
}
