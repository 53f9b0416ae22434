package size

import (
	"reflect"
	"strings"
	"unsafe"

	"github.com/gencache/gencache/internal/value/inspect"
)

// maxDepth ends the copying of a slice or a map that contains itself.
const maxDepth = 200

// A copier replaces parts of a value by copies. It writes only to the value itself and to the copies that it made.
type copier struct {
	from Source
	// room is how many more bytes may be copied. Once it is negative, the copy has been given up.
	room int64
	// pointers has the objects that are to be replaced wherever a pointer leads to them.
	pointers map[object]bool
	skipMaps bool
	// copies has the large objects that were copied, so that what was shared within the value stays shared.
	copies map[object]unsafe.Pointer
	// replaced has the originals that a pointer might lead into.
	replaced spans
}

func (c *copier) begin(from Source, room int64) {
	clear(c.copies)
	*c = copier{from: from, room: room, copies: c.copies, replaced: c.replaced[:0]}
}

// replace changes the value at p to refer to copies.
func (c *copier) replace(l *layout, p unsafe.Pointer, at place, depth int) {
	if depth > maxDepth {
		c.room = -1
	}
	switch {
	case c.room < 0, l.flat:
	case l.kind == reflect.String:
		c.replaceString(p)
	case l.kind == reflect.Struct:
		for i := range l.fields {
			if f := &l.fields[i]; !f.Guarded {
				c.replace(f.layout, unsafe.Add(p, f.Offset), at.inField(f), depth)
			}
		}
	case l.kind == reflect.Array:
		c.replaceElements(object{p, l.t.Len(), l.elem}, at, depth)
	case at.foreign:
	case l.kind == reflect.Slice:
		c.replaceSlice(l, p, at, depth+1)
	case l.kind == reflect.Map:
		c.replaceMap(l, (*unsafe.Pointer)(p), at, depth+1)
	case l.kind == reflect.Pointer:
		c.replacePointer(l.elem, (*unsafe.Pointer)(p), at, depth+1)
	default:
		c.replaceHeld(l, p, at.inInterface(l), depth+1)
	}
}

// takeRoom reports whether o is still to be copied. If it was copied before, *word is set to that copy.
func (c *copier) takeRoom(word *unsafe.Pointer, o object, bytes int64) bool {
	if bytes > small {
		if earlier, ok := c.copies[o]; ok {
			*word = earlier
			return false
		}
	}
	c.room -= bytes
	return c.room >= 0
}

// set makes *word refer to the copy of o.
func (c *copier) set(word *unsafe.Pointer, o object, bytes int64, copied unsafe.Pointer) {
	if bytes > small {
		if c.copies == nil {
			c.copies = map[object]unsafe.Pointer{}
		}
		c.copies[o] = copied
	}
	*word = copied
}

func (c *copier) replaceString(p unsafe.Pointer) {
	word, o := (*unsafe.Pointer)(p), textAt(p)
	if bytes := int64(o.length); c.from != FromCodec && c.takeRoom(word, o, bytes) {
		c.set(word, o, bytes, unsafe.Pointer(unsafe.StringData(strings.Clone(*(*string)(p)))))
	}
}

// nothing is where empty slices point.
var nothing [0]uint64

func (c *copier) replaceSlice(l *layout, p unsafe.Pointer, at place, depth int) {
	s := (*sliceHeader)(p)
	if s.data == nil || !l.elem.movable {
		return
	}
	s.capacity = s.length
	original, o, bytes := *s, object{s.data, s.length, l.elem}, int64(s.length)*l.elem.size
	if bytes == 0 {
		s.data = unsafe.Pointer(&nothing)
		return
	}
	if !c.takeRoom(&s.data, o, bytes) {
		return
	}
	copied := l.valueAt(p)
	copied.SetZero()
	copied.Grow(o.length) // unlike MakeSlice, it allocates only the array
	s.length, s.capacity = o.length, o.length
	reflect.Copy(copied, l.valueAt(unsafe.Pointer(&original)))
	c.replaced = append(c.replaced, span{uintptr(o.at), uintptr(o.at) + uintptr(bytes)})
	c.set(&s.data, o, bytes, s.data)
	c.replaceElements(object{s.data, s.length, l.elem}, at, depth)
}

func (c *copier) replaceElements(o object, at place, depth int) {
	for i := 0; !o.of.flat && i < o.length; i++ {
		c.replace(o.of, o.of.element(o.at, i), at, depth)
	}
}

// replaceMap copies every map, because nothing tells whether one has had many more entries than it has now.
func (c *copier) replaceMap(l *layout, word *unsafe.Pointer, at place, depth int) {
	if *word == nil || c.skipMaps {
		return
	}
	o, n := object{*word, wholeMap, l}, mapLength(*word)
	bytes := int64(n) * (l.key.size + l.elem.size)
	if !c.takeRoom(word, o, bytes) {
		return
	}
	copied, inKey := reflect.MakeMapWithSize(l.t, n), at
	inKey.pinned = true
	c.set(word, o, bytes, copied.UnsafePointer())
	for key, elem := range l.entries(o.at) {
		c.replace(l.key, inspect.Address(key), inKey, depth)
		if c.replace(l.elem, inspect.Address(elem), at, depth); c.room < 0 {
			return
		}
		copied.SetMapIndex(key, elem)
	}
}

func (c *copier) replacePointer(elem *layout, word *unsafe.Pointer, at place, depth int) {
	if *word == nil || at.pinned || elem.size == 0 || !elem.movable {
		return
	}
	o, bytes := object{*word, 1, elem}, elem.size
	if c.pointers[o] {
		bytes = max(bytes, small+1) // so that it is remembered, since it may be part of a cycle
	} else if c.from != FromBatch || at.nested {
		return
	}
	c.replaced = append(c.replaced, span{uintptr(o.at), uintptr(o.at) + uintptr(elem.size)})
	c.replaceOne(word, o, bytes, at, depth)
}

// replaceHeld replaces the contents of the interface at p.
func (c *copier) replaceHeld(l *layout, p unsafe.Pointer, at place, depth int) {
	held, word := l.held(p)
	if held == nil || held.flat || at.foreign {
		return
	}
	if at.pinned = at.pinned || held.isError; held.inline {
		c.replace(held, unsafe.Pointer(word), at, depth)
	} else {
		c.replaceOne(word, object{*word, 1, held}, held.size, at, depth)
	}
}

// replaceOne makes *word point to a copy of the single value o.
func (c *copier) replaceOne(word *unsafe.Pointer, o object, bytes int64, at place, depth int) {
	if c.takeRoom(word, o, bytes) {
		c.set(word, o, bytes, inspect.Address(inspect.Copy(o.of.valueAt(o.at))))
		c.replace(o.of, *word, at, depth)
	}
}
