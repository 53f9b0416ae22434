package fragment

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// A marker is markerStart, the render's nonce, a number and markerEnd. The nonce is random and new for each render,
// and no marker reaches the cache or the page, so users' text cannot hold one.
//
// The rest is what escaping, quoting, trimming and indenting change, so that whatever would have changed the output
// that a marker stands for is likely to change the marker. The nonce lies outside the tags, to remain as evidence
// where html/template strips them.
const markerStart, markerEnd = " <gc>", "\"'&\\\n</gc> "

// slot is what a marker stands for: a call, or else a hole.
type slot struct {
	number int64
	call   *call
	hole   hole
}

// mark returns a new marker for s.
func (b *body) mark(s slot) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	s.number = b.render.markers.Add(1)
	b.slots = append(b.slots, s)
	return markerStart + b.render.nonce + strconv.FormatInt(s.number, 10) + markerEnd
}

// layout is a body's output, cut at its markers: text[0], slots[0], text[1], and so on.
type layout struct {
	text  [][]byte
	slots []*slot
}

var errAltered = errors.New("was altered or dropped; write it unchanged as HTML content, not in an attribute, script or style")

// cut returns the layout of out, which must hold each of b's markers, and nothing else with the nonce in it.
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
		i, rest, ended := b.slotAt(after)
		if !started || !ended {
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

// slotAt reads what follows a marker's nonce, and returns the index of its slot and the text after the marker.
func (b *body) slotAt(text []byte) (i int, rest []byte, ok bool) {
	rest = bytes.TrimLeft(text, "0123456789")
	number, err := strconv.ParseInt(string(text[:len(text)-len(rest)]), 10, 64)
	i, known := slices.BinarySearchFunc(b.slots, number, func(s slot, n int64) int { return cmp.Compare(s.number, n) })
	rest, ended := bytes.CutPrefix(rest, []byte(markerEnd))
	return i, rest, err == nil && known && ended
}
