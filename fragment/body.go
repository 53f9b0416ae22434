package fragment

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/gencache/gencache/internal/engine"
)

// body is one run of a page or of a partial's Body. It travels in the context, and hands out the markers.
//
// A marker is "<gc-NONCE-NUMBER>". The nonce is random and new for each render, and no marker reaches the cache or
// the page, so users' text cannot hold one. It looks like a tag so that html/template strips or escapes it wherever
// it would have changed the output that it stands for.
type body struct {
	render  *render
	setting engine.Setting
	open    atomic.Bool

	mu    sync.Mutex // a template may use its context from several goroutines
	slots []slot     // by ascending number
}

// slot is what a marker stands for: a call, or else a hole.
type slot struct {
	number int64
	call   *call
	hole   hole
}

type bodyKey struct{}

func bodyOf(ctx context.Context) *body {
	b, _ := ctx.Value(bodyKey{}).(*body)
	return b
}

// atOnce returns a context in which partials and holes are not put off.
func (x *render) atOnce(ctx context.Context) context.Context {
	return context.WithValue(ctx, bodyKey{}, &body{render: x})
}

// defers reports whether output written under ctx ends up in this body's. In another cache's loader it does not: a
// marker would be stored there.
func (b *body) defers(ctx context.Context) bool {
	return b.open.Load() && engine.SettingOf(ctx) == b.setting
}

const markerStart, markerEnd = "<gc-", ">"

func (b *body) mark(s slot) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	s.number = b.render.markers.Add(1)
	b.slots = append(b.slots, s)
	return markerStart + b.render.nonce + "-" + strconv.FormatInt(s.number, 10) + markerEnd
}

// layout is a body's output, cut at its markers: text[0], slots[0], text[1], and so on.
type layout struct {
	text  [][]byte
	slots []*slot
}

// run calls a template and returns its layout.
func (x *render) run(ctx context.Context, template func(context.Context, io.Writer) error) (layout, error) {
	b := &body{render: x, setting: engine.SettingOf(ctx)}
	b.open.Store(true)
	defer b.open.Store(false)
	var out bytes.Buffer
	if err := template(context.WithValue(ctx, bodyKey{}, b), &out); err != nil {
		return layout{}, err
	}
	if err := x.failure(); err != nil {
		return layout{}, err
	}
	return b.cut(out.Bytes())
}

var errAltered = errors.New("was altered or dropped; write it unchanged as HTML content, not in an attribute, script or style")

func (b *body) cut(out []byte) (layout, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var l layout
	written, nonce := make([]bool, len(b.slots)), []byte(b.render.nonce)
	intact := true
	for {
		before, after, found := bytes.Cut(out, nonce)
		if !found {
			break
		}
		text, started := bytes.CutSuffix(before, []byte(markerStart))
		digits, rest, ended := bytes.Cut(after, []byte(markerEnd))
		number, err := strconv.ParseInt(string(bytes.TrimPrefix(digits[:min(len(digits), 24)], []byte("-"))), 10, 64)
		i, known := slices.BinarySearchFunc(b.slots, number, func(s slot, n int64) int { return int(s.number - n) })
		if !started || !ended || err != nil || !known {
			intact, out = false, after
			continue
		}
		l.text, l.slots, written[i], out = append(l.text, text), append(l.slots, &b.slots[i]), true, rest
	}
	l.text = append(l.text, out)

	switch i := slices.Index(written, false); {
	case i >= 0 && b.slots[i].call != nil:
		return layout{}, fmt.Errorf("fragment: the output of partial %q %w", b.slots[i].call.name, errAltered)
	case i >= 0:
		return layout{}, fmt.Errorf("fragment: the output of hole %q %w", b.slots[i].hole.name, errAltered)
	case !intact:
		return layout{}, fmt.Errorf("fragment: the output of a partial or a hole %w", errAltered)
	}
	return l, nil
}
