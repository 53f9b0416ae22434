package fragment

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"

	"github.com/gencache/gencache/internal/engine"
)

// outputCodec is the stored format of an output (docs/formats.md). Both versions are runs of strings, each after its
// length. Version 2 is written, and both are read.
type outputCodec struct{}

// PinnedShape is part of every fragment's remote key, so it stays as it is when the type output changes.
func (outputCodec) PinnedShape() engine.PinnedShape {
	return `struct(text "" string;holes "" slice(struct(at "" int;name "" string;arg "" string;));)`
}

// version2 starts a payload of version 2. As a length it overflows, so no payload of version 1 starts with it.
const version2 = "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02"

// A payload of version 2 is records of a kind and two strings. The kinds are those of holeKind and these.
const (
	textRecord       = 'x' // nothing, and output
	attachmentRecord = 'a' // a slot, and the records of what is attached
	variantRecord    = 'v' // a name and a value
	setRecord        = 'n' // nothing, and names as a run of strings
)

func (outputCodec) Marshal(o output) ([]byte, error) {
	b := make([]byte, 0, o.size()+int64(len(version2))+binary.MaxVarintLen64)
	return appendRecords(append(b, version2...), o), nil
}

func appendStrings(b []byte, list ...string) []byte {
	for _, s := range list {
		b = append(binary.AppendUvarint(b, uint64(len(s))), s...)
	}
	return b
}

func appendRecords(b []byte, o output) []byte {
	add := func(kind byte, first, second string) { b = appendStrings(append(b, kind), first, second) }
	for _, set := range o.sets {
		add(setRecord, "", string(appendStrings(nil, set...)))
	}
	for _, v := range o.variants {
		add(variantRecord, v.name, v.value)
	}
	done := 0 // how much of the text has been added
	attachments := o.attachments
	for i := 0; ; i++ {
		for ; len(attachments) > 0 && attachments[0].after <= i; attachments = attachments[1:] {
			add(attachmentRecord, attachments[0].slot, string(appendRecords(nil, attachments[0].html)))
		}
		if i == len(o.holes) {
			add(textRecord, "", o.text[done:])
			return b
		}
		h := o.holes[i]
		add(textRecord, "", o.text[done:h.at])
		add(byte(h.kind), h.name, h.arg)
		done = h.at
	}
}

var errDamaged = errors.New("fragment: damaged value")

func (outputCodec) Unmarshal(b []byte) (output, error) {
	if records, ok := bytes.CutPrefix(b, []byte(version2)); ok {
		return readRecords(records, false)
	}
	pieces, ok := readStrings(b)
	if !ok || len(pieces)%3 != 1 {
		return output{}, errDamaged
	}
	var r reader
	for ; len(pieces) > 1; pieces = pieces[3:] {
		r.addText(pieces[0])
		r.addHole(functionHole, pieces[1], pieces[2])
	}
	r.addText(pieces[0])
	return r.finish(), nil
}

// readRecords decodes version 2. An attachment may hold only text and tokens.
func readRecords(b []byte, inAttachment bool) (output, error) {
	var r reader
	for len(b) > 0 {
		kind := b[0]
		first, rest, ok := readString(b[1:])
		if !ok {
			return output{}, errDamaged
		}
		second, rest, ok := readString(rest)
		if !ok || !r.addRecord(kind, first, second, inAttachment) {
			return output{}, errDamaged
		}
		b = rest
	}
	return r.finish(), nil
}

// reader builds an output from the pieces of a payload.
type reader struct {
	output
	pieces [][]byte // of the text
	length int      // of the pieces together
}

func (r *reader) addRecord(kind byte, first, second []byte, inAttachment bool) (ok bool) {
	switch hole := holeKind(kind); {
	case kind == textRecord:
		r.addText(second)
	case hole.isToken():
		r.addHole(hole, first, second)
	case inAttachment:
		return false
	case hole == functionHole || hole == slotHole:
		r.addHole(hole, first, second)
	case kind == variantRecord:
		r.variants = append(r.variants, variant{string(first), string(second)})
	case kind == attachmentRecord:
		html, err := readRecords(second, true)
		r.attachments = append(r.attachments, attachment{len(r.holes), string(first), html})
		return err == nil
	case kind == setRecord:
		names, ok := readStrings(second)
		var set nameSet
		for _, name := range names {
			set = append(set, string(name))
		}
		r.sets = append(r.sets, set)
		return ok
	default:
		return false
	}
	return true
}

func (r *reader) addText(text []byte) {
	r.pieces = append(r.pieces, text)
	r.length += len(text)
}

func (r *reader) addHole(kind holeKind, name, arg []byte) {
	r.holes = append(r.holes, hole{r.length, kind, string(name), string(arg)})
}

func (r *reader) finish() output {
	var text strings.Builder
	text.Grow(r.length)
	for _, piece := range r.pieces {
		text.Write(piece)
	}
	r.text = text.String()
	return r.output
}

func readString(b []byte) (s, rest []byte, ok bool) {
	n, skip := binary.Uvarint(b)
	if skip <= 0 || n > uint64(len(b)-skip) {
		return nil, nil, false
	}
	return b[skip:][:n], b[skip:][n:], true
}

func readStrings(b []byte) (list [][]byte, ok bool) {
	for len(b) > 0 {
		var s []byte
		if s, b, ok = readString(b); !ok {
			return nil, false
		}
		list = append(list, s)
	}
	return list, true
}
