package fragment

import (
	"crypto/rand"
	"errors"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"unsafe"
)

// A source is the function that renders a partial. Two partials with one name and different sources would be served
// for each other.
//
// Functions cannot be compared, and a handler may make its partial afresh for each request. So a source is judged by
// its code, and by whether it outlives a render.
type source struct {
	record  reflect.Type
	code    uintptr
	closure unsafe.Pointer
}

// sourceOf returns the source of a function.
func sourceOf(record reflect.Type, function any) source {
	// An interface holds a function as the address of its closure, which reflect does not give.
	closure := (*[2]unsafe.Pointer)(unsafe.Pointer(&function))[1]
	return source{record, reflect.ValueOf(function).Pointer(), closure}
}

// An adapter's Body is the same function for all its partials. It names the user's own function through the writer
// that it gives to Partial.Render.
type adapterWriter interface{ PartialSource() any }

// sameLiteral reports whether two sources are copies of one function literal, which inlining makes. Method values have
// no line of their own.
func (s source) sameLiteral(o source) bool {
	file, line := runtime.FuncForPC(s.code).FileLine(s.code)
	otherFile, otherLine := runtime.FuncForPC(o.code).FileLine(o.code)
	return file == otherFile && line == otherLine && strings.HasSuffix(file, ".go")
}

var errNameInUse = errors.New("another partial has this name, and they would share fragments")

// names knows the source of each of a renderer's partials.
type names struct {
	mu     sync.Mutex
	owners map[string]*owner
}

// An owner is the first source that used a name.
type owner struct {
	source
	nonce    string             // of the document in which it was first used
	replaced bool               // another closure of the same code has been used since
	copies   map[uintptr]string // the key part of each other copy of its function literal
}

// claim checks that s may use a name in the document with the given nonce. If it returns a text, that must be added to
// the keys of s.
func (n *names) claim(name string, s source, nonce string) (apart string, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	o := n.owners[name]
	switch {
	case o == nil:
		if n.owners == nil {
			n.owners = map[string]*owner{}
		}
		n.owners[strings.Clone(name)] = &owner{source: s, nonce: nonce}
	case s.record != o.record:
		return "", errNameInUse
	case s.closure == o.closure:
		if o.replaced && nonce != o.nonce {
			return "", errNameInUse // it was not made for one request, and the other stands beside it
		}
	case s.code == o.code:
		o.replaced = true
	default:
		return o.keepApart(s)
	}
	return "", nil
}

// keepApart gives a copy of the owner's function literal fragments of its own. A function that makes partials has been
// called in two places, and may have been given different templates.
func (o *owner) keepApart(s source) (apart string, err error) {
	if apart, ok := o.copies[s.code]; ok {
		return apart, nil
	}
	if !s.sameLiteral(o.source) {
		return "", errNameInUse
	}
	if o.copies == nil {
		o.copies = map[uintptr]string{}
	}
	o.copies[s.code] = rand.Text()
	return o.copies[s.code], nil
}
