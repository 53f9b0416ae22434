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
	"github.com/gencache/gencache/internal/engine/unfold"
)

// body is one run of a user's function: a page, a Body, a Preload or a hole. It travels in the context.
type body struct {
	render   *render
	ctxState engine.ContextState
	depth    int          // how many bodies led to this one
	template bool         // its output is cut at markers, so it can put partials and holes off
	cached   bool         // it is a Body or a Preload, so the variants that it reads join a key
	probing  bool         // it runs only for checkFiltered, and its markers are harmless words
	ctx      *bodyContext // as the function was given it
	returned atomic.Bool

	mu       sync.Mutex                    // a template may use its context from several goroutines
	slots    []slot                        // by ascending number
	attached []attached                    // likewise
	variants []variant                     // that it has read
	forKeys  map[engine.ContextState]*body // of a Preload: see narrowed
}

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
	b.ctxState = engine.ContextStateOf(ctx)
	b.depth = depthOf(ctx)
	defer b.returned.Store(true)
	b.ctx = &bodyContext{Context: ctx, body: b}
	if err := f(b.ctx); err != nil {
		return err
	}
	return b.render.failure()
}

// run calls a template as b, and returns its layout.
func (b *body) run(ctx context.Context, template func(context.Context, io.Writer) error) (layout, error) {
	var out bytes.Buffer
	if err := b.enter(ctx, func(ctx context.Context) error { return template(ctx, &out) }); err != nil {
		return layout{}, err
	}
	l, err := b.cut(out.Bytes())
	if err == nil && len(l.slots) > 0 {
		err = b.render.checkFiltered(ctx, template, out.Bytes())
	}
	return l, err
}

var errOldContext = errors.New("called with the context of a template that has returned; a Body must pass on its own")

// owns reports whether output written under ctx ends up in this body's. In another cache's loader it does not: a
// marker would be stored there.
//
// Under the context of a body that has returned, output goes into whichever fragment is being rendered, and nothing
// tells that fragment what it now holds: perhaps one user's hole. That is an error.
func (b *body) owns(ctx context.Context) (bool, error) {
	switch {
	case engine.ContextStateOf(ctx) != b.ctxState:
		return false, nil
	case !b.returned.Load():
		return true, nil
	case b.render.resolving.Load():
		return false, errOldContext
	}
	return false, nil
}
