package templcache

import (
	"cmp"
	"io"
	"sync"

	templruntime "github.com/a-h/templ/runtime"
)

// watchWrites calls render with a writer for out, and calls before at the start of each write, on the writer's stack.
//
// Generated components always write to a templruntime.Buffer, which would hide their writes until it is full. So
// they are given one that is full already, of padding. Each write then begins by flushing the padding, which is the
// signal. That write goes on into the emptied buffer, and a second, full one takes its place for the next.
func watchWrites(out io.Writer, before func() error, render func(io.Writer) error) error {
	w := watchers.Get().(*watcher)
	w.out = out
	w.before = before
	w.buffers[0].buffer.Reset(&w.buffers[0])
	w.buffers[1].buffer.Reset(&w.buffers[1])
	w.fill(&w.buffers[0])

	err := render(&w.given)
	err = cmp.Or(err, w.emptied().buffer.Flush())

	w.out = nil
	w.before = nil
	watchers.Put(w)
	return err
}

type watcher struct {
	out    io.Writer
	before func() error

	buffers [2]watchedBuffer
	full    *watchedBuffer      // one of buffers. The other holds the last write.
	given   templruntime.Buffer // a copy of the full buffer, which is what components write to
	padding []byte
}

var watchers = sync.Pool{New: func() any {
	w := new(watcher)
	w.buffers[0].watcher = w
	w.buffers[1].watcher = w
	return w
}}

func (w *watcher) emptied() *watchedBuffer {
	if w.full == &w.buffers[0] {
		return &w.buffers[1]
	}
	return &w.buffers[0]
}

// fill pads the empty buffer b, and makes it the one that components write to.
func (w *watcher) fill(b *watchedBuffer) {
	if len(w.padding) != b.buffer.Size() {
		w.padding = make([]byte, b.buffer.Size())
	}
	_, _ = b.buffer.Write(w.padding) // it fits, so nothing is flushed
	w.full = b
	w.given = b.buffer
}

// A watchedBuffer is a buffer, and the writer that it flushes to.
type watchedBuffer struct {
	buffer  templruntime.Buffer
	watcher *watcher
}

func (b *watchedBuffer) Write(p []byte) (int, error) {
	w := b.watcher
	if b != w.full {
		return w.out.Write(p)
	}
	previous := w.emptied()
	if err := previous.buffer.Flush(); err != nil {
		return 0, err
	}
	w.fill(previous)
	return len(p), w.before()
}
