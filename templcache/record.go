package templcache

import (
	"context"
	"io"
	"strconv"
	"sync"

	"github.com/a-h/templ"

	"github.com/gencache/gencache/fragment"
)

// A once block is written as the mark, onceBegin, its handle's id, onceIDEnd, the block, the mark and onceEnd.
const onceBegin, onceIDEnd, onceEnd = "(", ";", ")"

// record renders one template as if it were a document of its own, so that it holds every once-only part that it
// uses. The page's mark is its nonce, which shows finish where templ's styles and scripts are.
func record(ctx context.Context, w io.Writer, render templ.ComponentFunc) error {
	return recordMarked(ctx, w, fragment.Token(ctx, markToken), render)
}

func recordMarked(ctx context.Context, w io.Writer, mark string, render templ.ComponentFunc) error {
	r := &recorder{Context: ctx, out: w, mark: mark, state: newState(mark), known: map[uintptr]bool{}}
	err := watchWrites(w, r.beforeWrite, func(w io.Writer) error { return render(r, w) })
	r.mu.Lock()
	defer r.mu.Unlock()
	r.returned = true
	r.endBlocksFrom(1)
	if err != nil {
		return err
	}
	return r.writeMarks()
}

// recorder is the context of a template, and marks its once blocks in the output. A block has begun when templ's
// state has a new handle, and has ended when a write no longer comes from inside it, which the call stack shows.
type recorder struct {
	context.Context
	out   io.Writer
	mark  string
	state state

	mu       sync.Mutex // a template may use its context from several goroutines
	returned bool
	known    map[uintptr]bool // the handles that have been seen
	blocks   []block          // that are being rendered, outermost first
	ended    int              // how many end marks are still to be written
}

type block struct {
	handle int64
	depth  int  // as onceDepth counts
	marked bool // its beginning has been written
}

type recorderKey struct{}

// inOtherDocument reports whether templ has begun a document within the one that is being recorded, as it does for a
// component in a srcdoc attribute. That has once-only parts of its own, and its output is escaped.
func inOtherDocument(ctx context.Context) bool {
	r, _ := ctx.Value(recorderKey{}).(*recorder)
	if r == nil {
		return false
	}
	state := ctx.Value(stateKey)
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.returned && state != r.state.value
}

func (r *recorder) Value(key any) any {
	if key == (recorderKey{}) {
		return r
	}
	if key != stateKey {
		return r.Context.Value(key)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.returned {
		// The Body of a plain fragment.Partial runs now, and must not skip a style because this template wrote it.
		return newState(r.mark).value
	}
	r.noticeBlock() // before a nested block adds its handle, so that their order is known
	return r.state.value
}

func (r *recorder) beforeWrite() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.noticeBlock()
	if len(r.blocks) > 0 {
		r.endBlocksFrom(onceDepth() + 1)
	}
	return r.writeMarks()
}

// noticeBlock begins a block if a handle has been used since the last look.
func (r *recorder) noticeBlock() {
	handle, ok := r.state.newHandle(r.known)
	if !ok {
		return
	}
	if depth := onceDepth(); depth > 0 { // or else it has ended without a write
		r.endBlocksFrom(depth)
		r.blocks = append(r.blocks, block{handle: handle, depth: depth})
	}
}

// endBlocksFrom ends the blocks at depth and deeper.
func (r *recorder) endBlocksFrom(depth int) {
	for n := len(r.blocks); n > 0 && r.blocks[n-1].depth >= depth; n-- {
		if r.blocks[n-1].marked {
			r.ended++
		}
		r.blocks = r.blocks[:n-1]
	}
}

// writeMarks writes the ends and the beginnings that lie before the next byte of output.
func (r *recorder) writeMarks() error {
	marks := ""
	for ; r.ended > 0; r.ended-- {
		marks += r.mark + onceEnd
	}
	for i := range r.blocks {
		if b := &r.blocks[i]; !b.marked {
			marks += r.mark + onceBegin + strconv.FormatInt(b.handle, 10) + onceIDEnd
			b.marked = true
		}
	}
	if marks == "" {
		return nil
	}
	_, err := io.WriteString(r.out, marks)
	return err
}
