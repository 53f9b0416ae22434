package fragment

import (
	"slices"
	"strings"
	"unsafe"

	"github.com/gencache/gencache/internal/value/size"
)

// output is a cached fragment, with its children in place. Holes are kept beside the text, never in it.
type output struct {
	text        string
	holes       []hole       // by ascending offset
	attachments []attachment // distinct, in order of first use
	variants    []variant    // that it and its children read, by ascending name

	sets []nameSet // only in a redirect, which has nothing else
}

// assemble puts the outputs of a layout's calls in their places.
func (l *layout) assemble(children []output) output {
	length := 0
	holes := len(l.slots) - len(children)
	for _, text := range l.text {
		length += len(text)
	}
	for _, child := range children {
		length += len(child.text)
		holes += len(child.holes)
	}
	o := output{holes: slices.Grow([]hole(nil), holes), attachments: l.gatherAttachments(children)}
	var text strings.Builder
	text.Grow(length)
	for i, s := range l.slots {
		text.Write(l.text[i])
		if s.call == nil {
			o.holes = append(o.holes, hole{text.Len(), s.hole.kind, strings.Clone(s.hole.name), strings.Clone(s.hole.arg)})
			continue
		}
		for _, h := range children[0].holes {
			h.at += text.Len()
			o.holes = append(o.holes, h)
		}
		text.WriteString(children[0].text)
		children = children[1:]
	}
	text.Write(l.text[len(l.slots)])
	o.text = text.String()
	return o
}

func (o output) size() int64 {
	bytes := size.Alloc(int64(len(o.text))) + arraySize(o.holes) + arraySize(o.attachments) + arraySize(o.variants) + arraySize(o.sets)
	for _, h := range o.holes {
		bytes += int64(len(h.name) + len(h.arg))
	}
	for _, a := range o.attachments {
		bytes += int64(len(a.slot)) + a.html.size()
	}
	for _, v := range o.variants {
		bytes += int64(len(v.name) + len(v.value))
	}
	for _, set := range o.sets {
		bytes += arraySize(set)
	}
	return bytes
}

func arraySize[E any](s []E) int64 {
	var e E
	return size.Alloc(int64(cap(s)) * int64(unsafe.Sizeof(e)))
}
