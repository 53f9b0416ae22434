package fragment

import (
	"encoding/binary"
	"errors"
	"strings"
	"unsafe"

	"github.com/gencache/gencache/internal/size"
)

// output is a cached fragment, with its children in place. Holes are kept beside the text, never in it.
//
// Its fields and its encoding are a stored format (docs/formats.md).
type output struct {
	text  string
	holes []hole // by ascending offset
}

type hole struct {
	at        int
	name, arg string
}

// assemble puts the outputs of a layout's calls in their places.
func (l *layout) assemble(children []output) output {
	length := 0
	for _, text := range l.text {
		length += len(text)
	}
	for _, child := range children {
		length += len(child.text)
	}
	var text strings.Builder
	var holes []hole
	text.Grow(length)
	for i, s := range l.slots {
		text.Write(l.text[i])
		if s.call == nil {
			holes = append(holes, hole{text.Len(), s.hole.name, strings.Clone(s.hole.arg)})
			continue
		}
		for _, h := range children[0].holes {
			holes = append(holes, hole{text.Len() + h.at, h.name, h.arg})
		}
		text.WriteString(children[0].text)
		children = children[1:]
	}
	text.Write(l.text[len(l.slots)])
	return output{text.String(), holes}
}

func (o output) size() int64 {
	bytes := size.Alloc(int64(len(o.text))) + size.Alloc(int64(cap(o.holes))*int64(unsafe.Sizeof(hole{})))
	for _, h := range o.holes {
		bytes += int64(len(h.name) + len(h.arg))
	}
	return bytes
}

// outputCodec writes an output as strings, each after its length: text, then a hole's name and argument, then more
// text, and so on.
type outputCodec struct{}

func (outputCodec) Marshal(o output) ([]byte, error) {
	b := make([]byte, 0, o.size()+binary.MaxVarintLen64)
	add := func(s string) { b = append(binary.AppendUvarint(b, uint64(len(s))), s...) }
	done := 0
	for _, h := range o.holes {
		add(o.text[done:h.at])
		add(h.name)
		add(h.arg)
		done = h.at
	}
	add(o.text[done:])
	return b, nil
}

var errDamaged = errors.New("fragment: damaged value")

func (outputCodec) Unmarshal(b []byte) (output, error) {
	var pieces [][]byte
	length := 0
	for len(b) > 0 {
		n, skip := binary.Uvarint(b)
		if skip <= 0 || n > uint64(len(b)-skip) {
			return output{}, errDamaged
		}
		if len(pieces)%3 == 0 {
			length += int(n)
		}
		pieces, b = append(pieces, b[skip:][:n]), b[skip:][n:]
	}
	if len(pieces)%3 != 1 {
		return output{}, errDamaged
	}
	var text strings.Builder
	var holes []hole
	text.Grow(length)
	for ; len(pieces) > 1; pieces = pieces[3:] {
		text.Write(pieces[0])
		holes = append(holes, hole{text.Len(), string(pieces[1]), string(pieces[2])})
	}
	text.Write(pieces[0])
	return output{text.String(), holes}, nil
}
