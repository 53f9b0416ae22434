package fragment

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/gencache/gencache/internal/engine"
	"github.com/gencache/gencache/internal/unfold"
)

// body is one run of a user's function: a page, a Body, a Preload or a hole. It travels in the context.
type body struct {
	render   *render
	setting  engine.Setting
	depth    int  // how many bodies led to this one
	template bool // its output is cut at markers, so it can put partials and holes off
	returned atomic.Bool

	mu    sync.Mutex // a template may use its context from several goroutines
	slots []slot     // by ascending number
}

type bodyKey struct{}

func bodyOf(ctx context.Context) *body {
	b, _ := ctx.Value(bodyKey{}).(*body)
	return b
}

func depthOf(ctx context.Context) int {
	if b := bodyOf(ctx); b != nil {
		return b.depth + 1
	}
	return 0
}

// checkDepth bounds what nests on the stack, where a cycle would end the process.
func checkDepth(ctx context.Context) error {
	if depthOf(ctx) >= unfold.MaxDepth {
		return fmt.Errorf("fragment: partials and holes are nested over %d deep; is there a cycle?", unfold.MaxDepth)
	}
	return nil
}

// enter calls f with b in its context.
func (b *body) enter(ctx context.Context, f func(context.Context) error) error {
	b.setting, b.depth = engine.SettingOf(ctx), depthOf(ctx)
	defer b.returned.Store(true)
	if err := f(context.WithValue(ctx, bodyKey{}, b)); err != nil {
		return err
	}
	return b.render.failure()
}

// atOnce calls f with a context in which partials and holes are not put off.
func (x *render) atOnce(ctx context.Context, f func(context.Context) error) error {
	return (&body{render: x}).enter(ctx, f)
}

// run calls a template and returns its layout.
func (x *render) run(ctx context.Context, template func(context.Context, io.Writer) error) (layout, error) {
	b := &body{render: x, template: true}
	var out bytes.Buffer
	if err := b.enter(ctx, func(ctx context.Context) error { return template(ctx, &out) }); err != nil {
		return layout{}, err
	}
	return b.cut(out.Bytes())
}

var errOldContext = errors.New("called with the context of a template that has returned; a Body must pass on its own")

// defers reports whether output written under ctx ends up in this body's. In another cache's loader it does not: a
// marker would be stored there.
//
// Under the context of a body that has returned, output goes into whichever fragment is being rendered, and nothing
// tells that fragment what it now holds: perhaps one user's hole. That is an error.
func (b *body) defers(ctx context.Context) (bool, error) {
	switch {
	case engine.SettingOf(ctx) != b.setting:
		return false, nil
	case !b.returned.Load():
		return b.template, nil
	case b.render.resolving.Load():
		return false, errOldContext
	}
	return false, nil
}
