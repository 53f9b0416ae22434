package fragment

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/engine"
)

// Variant returns Options.Variants[name](ctx): something about the request that has few values, such as the role or
// the theme. The fragment whose Body or Preload reads it is kept once for each value, and so are its ancestors. Other
// fragments are not. Which variants a Body reads may depend on the values of others.
//
// A template may call a partial with a context that has another value, to show a guest's view to an admin. That
// partial is cached as usual, but a Body that does so is not, for its own key cannot tell what its children saw.
//
// Inside another cache's loader, Variant keeps that load from being stored or shared. A name that the renderer does
// not have makes Render fail. Outside [Renderer.Render] the partial around it fails, and Variant returns "".
func Variant(ctx context.Context, name string) string {
	what := func() string { return fmt.Sprintf("variant %q", name) }
	b, own := enclosingBody(ctx, what)
	if b == nil {
		return ""
	}
	x := b.render
	if x.Renderer == nil || x.variants[name] == nil {
		gencache.DontStore(ctx)
		if x.Renderer == nil {
			x.failf("%s is outside Renderer.Render", what())
		} else {
			x.failf("%s is not in Options.Variants", what())
		}
		return ""
	}
	value, changed := x.evaluate(ctx, name, b.ctx)
	if !own || !b.cached || changed {
		gencache.DontStore(ctx)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if v := (variant{name, value}); !slices.Contains(b.variants, v) {
		b.variants = append(b.variants, v)
	}
	return value
}

type variant struct{ name, value string }

// variantsRead returns the variants that b has read. A load that outlives b may still add to them.
func (b *body) variantsRead() []variant {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.variants)
}

// ask calls a variant's function. What that reads from a cache is part of no fragment, since only its result is.
func (x *render) ask(values context.Context, name string) string {
	return x.variants[name](engine.WithRequestOf(values, x.ctx))
}

// evaluate returns a variant's value in ctx, which a template has derived from base. changed reports that the function
// looked up something that the template has set.
//
// Comparing the variant's values would not do. Take "is the user the author", where a parent puts the author in the
// context: for a guest it is false both inside and outside the parent, yet the author must not get that fragment.
func (x *render) evaluate(ctx context.Context, name string, base *bodyContext) (value string, changed bool) {
	values := resume(x.ctx, ctx)
	w := &watchedContext{Context: values, match: func(key any) bool { return base.overriddenIn(values, key) }}
	value = x.ask(w, name)
	return value, w.matched.Load()
}

// valueAt returns a variant's value where c was called. It asks once, so that all of c's keys agree.
func (x *render) valueAt(c *call, name string) string {
	i := slices.IndexFunc(c.values, func(v variant) bool { return v.name == name })
	if i < 0 {
		i = len(c.values)
		c.values = append(c.values, variant{name, x.ask(resume(x.ctx, c.ctx), name)})
	}
	return c.values[i].value
}

// sameVariants reports whether the variants find the same in the contexts of two calls. As in evaluate, equal values
// are not enough.
func (x *render) sameVariants(a, b *call) bool {
	return !slices.ContainsFunc(x.variantNames, func(name string) bool {
		first, second := resume(x.ctx, a.ctx), resume(x.ctx, b.ctx)
		w := &watchedContext{Context: second, match: func(key any) bool { return !identical(first.Value(key), second.Value(key)) }}
		x.ask(w, name)
		return w.matched.Load()
	})
}

// agrees reports whether each of variants has that value where c was called.
func (x *render) agrees(c *call, variants []variant) bool {
	return !slices.ContainsFunc(variants, func(v variant) bool {
		return x.variants[v.name] == nil || x.valueAt(c, v.name) != v.value
	})
}

// variantsOf returns the variants that c's fragment shows, given the outputs of its children. keyable is false if
// their values where c was called do not determine the fragment.
func (x *render) variantsOf(c *call, children []output) (variants []variant, keyable bool) {
	read := c.read
	keyable = true
	for _, s := range c.layout.slots {
		if s.call == nil {
			continue
		}
		read = append(read, children[0].variants...)
		for _, v := range children[0].variants {
			if _, changed := x.evaluate(s.call.ctx, v.name, c.bodyCtx); changed {
				keyable = false
			}
		}
		children = children[1:]
	}
	for _, v := range read {
		if !slices.ContainsFunc(variants, func(known variant) bool { return known.name == v.name }) {
			variants = append(variants, variant{strings.Clone(v.name), strings.Clone(x.valueAt(c, v.name))})
		}
	}
	slices.SortFunc(variants, func(a, b variant) int { return cmp.Compare(a.name, b.name) })
	return variants, keyable && x.agrees(c, read)
}
