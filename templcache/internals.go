package templcache

import (
	"context"
	"errors"
	"io"
	"reflect"
	"runtime"
	"strings"
	"sync"

	"github.com/a-h/templ"
)

// templ has no hook for a once handle, and writes nothing around its block. This file holds all that the package
// knows of templ beyond its API in order to find those blocks. If a release of templ changes it, New fails.

// The keys under which templ keeps its state, and that of RenderFragments, in a context.
var (
	stateKey     = lastKeyAskedBy(func(ctx context.Context) { templ.InitializeContext(ctx) })
	selectionKey = lastKeyAskedBy(func(ctx context.Context) { _ = templ.Fragment("").Render(ctx, io.Discard) })
)

func lastKeyAskedBy(f func(context.Context)) any {
	spy := &keySpy{Context: context.Background()}
	f(spy)
	return spy.last
}

type keySpy struct {
	context.Context
	last any
}

func (s *keySpy) Value(key any) any {
	s.last = key
	return nil
}

// state is templ's record of a document: its nonce, and what it has written once.
type state struct {
	value   any           // as templ keeps it in a context
	mu      *sync.Mutex   // guards handles
	handles reflect.Value // a map whose keys are the once handles that were used
}

func newState(nonce string) state {
	value := templ.WithNonce(context.Background(), nonce).Value(stateKey)
	fields := reflect.ValueOf(value).Elem()
	return state{value, field[sync.Mutex](fields, "mu"), fields.FieldByName("onceHandles")}
}

// newHandle returns the id of a handle that has been used and is not in known, and adds it to known. Ids count the
// calls of templ.NewOnceHandle, so a package-level handle has the same one in every process of a build.
func (s state) newHandle(known map[uintptr]bool) (id int64, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.handles.Len() == len(known) {
		return 0, false
	}
	for handle := range s.handles.Seq() {
		if !known[handle.Pointer()] {
			known[handle.Pointer()] = true
			return handle.Elem().FieldByName("id").Int(), true
		}
	}
	return 0, false
}

// field returns the address of an unexported field. It panics unless the field is a T.
func field[T any](of reflect.Value, name string) *T {
	f := of.FieldByName(name)
	return reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Interface().(*T)
}

// onceFile is the source file of the component that OnceHandle.Once returns. Its name varies with inlining.
var onceFile = func() string {
	pc := reflect.ValueOf(new(templ.OnceHandle).Once()).Pointer()
	file, _ := runtime.FuncForPC(pc).FileLine(pc)
	return file
}()

// onceDepth returns how many once blocks are being rendered on this goroutine, inside the innermost call of record.
func onceDepth() (depth int) {
	stack := make([]uintptr, 64)
	n := runtime.Callers(0, stack)
	for ; n == len(stack); n = runtime.Callers(0, stack) {
		stack = make([]uintptr, 4*len(stack))
	}
	for frames, more := runtime.CallersFrames(stack[:n]), true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if frame.Function == recordName {
			break
		}
		if frame.File == onceFile {
			depth++
		}
	}
	return depth
}

var recordName = reflect.TypeFor[recorder]().PkgPath() + ".recordMarked"

// checkInternals renders a once block, and fails unless its beginning and its end are found.
var checkInternals = sync.OnceValue(func() (err error) {
	err = errors.New("templcache: this release of templ keeps its once handles in another way; upgrade templcache")
	defer func() { _ = recover() }() // a field is missing, or has another type
	var out strings.Builder
	handle := &templ.OnceHandle{}
	templ.WithComponent(templ.Raw("a"))(handle)
	_ = recordMarked(context.Background(), &out, "$", templ.Join(handle.Once(), templ.Raw("b")).Render)
	if out.String() == "$(0;a$)b" {
		return nil
	}
	return err
})
