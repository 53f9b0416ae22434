package fragment

import (
	"bytes"
	"context"
	"io"
	"sync"
	"sync/atomic"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/engine/unfold"
)

// document is one call of Renderer.Render. The partials that holes, preloads and other caches' loaders render at once
// belong to the same document. Without a Renderer, it is a partial that renders uncached.
type document struct {
	*Renderer
	ctx     context.Context // as given to Render
	nonce   string
	markers atomic.Int64 // the last number that was given to a marker or an attachment

	portable         sync.Map    // from a marker's number to its hole, for those that any template may write
	showsAttachments atomic.Bool // one of them is of Attached

	mu          sync.Mutex
	tokenValues map[string]func() string // by name
}

// write renders page to w in one call. Only the outermost page of a document knows all the attachments, so a nested
// one leaves the markers of Attached in place. Whatever is not shown is attached to the body around it, if any.
func (d *document) write(ctx context.Context, w io.Writer, page func(context.Context, io.Writer) error, outermost bool) error {
	if err := checkDepth(ctx); err != nil {
		return err
	}
	x := &render{document: d, walk: unfold.Begin[*call](ctx, d.cache), walkCtx: ctx}
	whole, err := x.resolve(ctx, page)
	if err != nil {
		return err
	}
	out, attachments, err := x.fill(ctx, whole)
	if err == nil && outermost {
		out, attachments, err = x.showAttachments(out, attachments)
	}
	if err != nil {
		return err
	}
	attachAll(ctx, attachments)
	_, err = bytes.NewBuffer(out).WriteTo(w)
	return err
}

// enclosingBody returns the body that a call of Variant, Token, Attach, Attached or Hole belongs to. The body is nil
// outside any render, and after a misuse, which fails the render. own is false if the result of the call will not
// be part of that body's output, as in another cache's loader.
func enclosingBody(ctx context.Context, what func() string) (b *body, own bool) {
	if b = bodyOf(ctx); b != nil {
		b = b.narrowed(ctx)
		own, err := b.owns(ctx)
		if err == nil {
			return b, own
		}
		b.render.failf("%s: %w", what(), err)
	}
	gencache.DontStore(ctx)
	return nil, false
}
