package writers

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/validity/deps"
)

// A loader that queries or fetches without its context would give a value that no touch outdates. Go has no storage that
// belongs to a goroutine, but its stack shows whether it is inside a loader. It does not show which, so the read counts
// for all that are running.

// loaders is the user's loaders that are running now.
type loaders struct {
	count     atomic.Int32
	warned    event.Seen
	uncounted atomic.Uint64

	mu      sync.Mutex
	running map[*deps.Collector]*slog.Logger // with the logger of each one's store
}

// RunLoader calls load, which runs the user's code on this goroutine for the load that c collects.
func (r *Registry) RunLoader(c *deps.Collector, logger *slog.Logger, load func()) {
	l := &r.loaders
	l.mu.Lock()
	if l.running == nil {
		l.running = map[*deps.Collector]*slog.Logger{}
	}
	l.running[c] = logger
	l.count.Add(1)
	l.mu.Unlock()

	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.running, c)
		l.count.Add(-1)
	}()
	markStack(load)
}

// markStack calls f. It is on the stack once for each loader that the goroutine is inside.
//
//go:noinline
func markStack(f func()) { f() }

// markPC is the address to which a call from markStack returns.
var markPC = func() uintptr {
	var pc [1]uintptr
	markStack(func() { runtime.Callers(2, pc[:]) })
	return pc[0]
}()

// Loaders returns the collectors of the values that a query with ctx counts for.
func (r *Registry) Loaders(ctx context.Context) []*deps.Collector {
	own := deps.From(ctx)
	collectors := r.LostLoaders(own)
	if own != nil {
		collectors = append(collectors, own)
	}
	return collectors
}

// HasLostContext reports whether the goroutine is inside a loader that own does not account for. own is the collector of
// the caller's context, and may be nil.
func (r *Registry) HasLostContext(own *deps.Collector) bool {
	var depth int
	if own != nil {
		depth = own.Load().Depth
	}
	if int(r.loaders.count.Load()) <= depth {
		return false
	}
	var buffer [usualStack]uintptr
	return countMarks(callers(buffer[:])) > depth
}

// usualStack is more frames than most goroutines have.
const usualStack = 128

// LostLoaders returns the collectors of all running loaders but own, if HasLostContext.
func (r *Registry) LostLoaders(own *deps.Collector) (collectors []*deps.Collector) {
	l := &r.loaders
	if !r.HasLostContext(own) {
		if own == nil && l.count.Load() > 0 {
			l.uncounted.Add(1)
		}
		return nil
	}
	var logger *slog.Logger
	l.mu.Lock()
	for c, its := range l.running {
		logger = its
		if c != own {
			collectors = append(collectors, c)
		}
	}
	l.mu.Unlock()
	if call, loader := locate(callers(make([]uintptr, usualStack))); l.warned.First(call + loader) {
		logger.Warn("gencache: a loader reads without the context that it was given, so that read counts for every running "+
			"loader, and causes needless misses; pass the context on", "call", call, "loader", loader)
	}
	return collectors
}

// Uncounted returns how many queries have counted for no value although a loader was running. A goroutine that a loader
// starts without its context makes such queries.
func (r *Registry) Uncounted() uint64 { return r.loaders.uncounted.Load() }

// callers returns the whole stack of the goroutine, in buffer if it fits.
func callers(buffer []uintptr) []uintptr {
	for {
		if n := runtime.Callers(2, buffer); n < len(buffer) {
			return buffer[:n]
		}
		buffer = make([]uintptr, 4*len(buffer))
	}
}

func countMarks(stack []uintptr) (marks int) {
	for _, pc := range stack {
		if pc == markPC {
			marks++
		}
	}
	return marks
}

// modulePath starts the names of this module's functions.
var modulePath, _, _ = strings.Cut(reflect.TypeFor[Registry]().PkgPath(), "/internal/")

// locate returns the first and the last line of other people's code between the top of the stack and the innermost
// loader's start. The first may be an ORM's, and the last is the loader's own.
func locate(stack []uintptr) (call, loader string) {
	frames := runtime.CallersFrames(stack[:slices.Index(stack, markPC)])
	for more := true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		ours := strings.HasPrefix(f.Function, modulePath) && !strings.HasSuffix(f.File, "_test.go")
		if !ours && !strings.HasPrefix(f.Function, "database/sql.") {
			loader = fmt.Sprintf("%s:%d", f.File, f.Line)
			call = cmp.Or(call, loader)
		}
	}
	return call, loader
}
