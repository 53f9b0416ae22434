package fragment

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A marker is markerStart, the document's nonce, a number and markerEnd. The nonce is random and new for each
// document, and no marker reaches the cache or the page, so users' text cannot hold one.
//
// The rest is what escaping, quoting, trimming and indenting change, so that whatever would have changed the output
// that a marker stands for is likely to change the marker. The nonce lies outside the tags, to remain as evidence
// where html/template strips them.
const markerStart, markerEnd = " <gc>", "\"'&\\\n</gc> "

// A token's marker must survive escaping, so it is only the nonce, a number and tokenEnd. What the template does to
// the two signs in tokenEnd shows where the token stands.
const tokenEnd = "t+=t"

// tokenEnds lists the forms of tokenEnd in which a token is accepted. An unquoted attribute is not among them.
var tokenEnds = []struct {
	text string
	kind holeKind
}{
	{tokenEnd, tokenHole},
	{"t&#43;=t", tokenHole},        // html/template, in text or a quoted attribute
	{`t\u002b=t`, scriptTokenHole}, // in a JavaScript string
	{"t%2b%3dt", queryTokenHole},   // html/template, in a URL's query
	{"t%2B%3Dt", queryTokenHole},   // url.QueryEscape
}

// slot is what a marker stands for: a call, or else a hole.
type slot struct {
	number int64
	call   *call
	hole   hole
}

func (s *slot) String() string {
	if s.call != nil {
		return fmt.Sprintf("partial %q", s.call.name)
	}
	return s.hole.String()
}

func (s *slot) isToken() bool { return s.hole.kind.isToken() }

// numbered gives s its number. A token or an Attached means the same anywhere in the document, so a template may pass
// its marker on to another.
func (d *document) numbered(s slot) slot {
	s.number = d.markers.Add(1)
	if s.hole.kind == slotHole {
		d.showsAttachments.Store(true)
	}
	if s.isToken() || s.hole.kind == slotHole {
		d.portable.Store(s.number, s.hole)
	}
	return s
}

func (d *document) marker(s slot) string {
	if s.isToken() {
		return d.nonce + strconv.FormatInt(s.number, 10) + tokenEnd
	}
	return markerStart + d.nonce + strconv.FormatInt(s.number, 10) + markerEnd
}

// mark returns a new marker for s, which b must write.
func (b *body) mark(s slot) string {
	if b.probing {
		return harmlessWord
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	s = b.render.numbered(s)
	b.slots = append(b.slots, s)
	return b.render.marker(s)
}

// layout is a body's output, cut at its markers: text[0], slots[0], text[1], and so on.
type layout struct {
	text        [][]byte
	slots       []slot
	attachments []numberedAttachment
}

var (
	errAltered      = errors.New("was altered or dropped; write it unchanged as HTML content, not in an attribute, script or style")
	errAlteredToken = errors.New("was altered or dropped; the template that calls Token must write it unchanged, and quote an attribute that holds it")
)

// cut returns the layout of out. Between them, out and b's attachments must hold each of b's markers, and nothing
// else with the nonce in it.
func (b *body) cut(out []byte) (layout, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	c := cutter{body: b, written: make([]bool, len(b.slots))}
	l := c.cut(out)
	for _, a := range b.attached {
		html := c.cut([]byte(a.html))
		if i := slices.IndexFunc(html.slots, func(s slot) bool { return !s.isToken() }); i >= 0 {
			return layout{}, fmt.Errorf("fragment: an attachment to slot %q holds %v; it may hold only tokens", a.slot, &html.slots[i])
		}
		stored := attachment{slot: strings.Clone(a.slot), html: html.assemble(nil)}
		l.attachments = append(l.attachments, numberedAttachment{a.number, stored})
	}
	return l, c.err()
}

// cutter finds the markers of one body.
type cutter struct {
	*body
	written []bool // parallel to body.slots
	damaged bool   // the nonce was found outside a whole marker
}

func (c *cutter) cut(out []byte) (l layout) {
	nonce := []byte(c.render.nonce)
	for {
		before, after, found := bytes.Cut(out, nonce)
		if !found {
			l.text = append(l.text, out)
			return l
		}
		out = bytes.TrimLeft(after, "0123456789")
		s, own, known := c.slotOf(string(after[:len(after)-len(out)]))
		if known {
			before, out, known = s.trimMarker(before, out)
		}
		if !known {
			c.damaged = true
			continue
		}
		if own >= 0 {
			c.written[own] = true
		}
		l.text = append(l.text, before)
		l.slots = append(l.slots, s)
	}
}

// slotOf returns the slot of a marker's number, and its index in the body, or -1 if another body made it.
func (c *cutter) slotOf(digits string) (s slot, own int, known bool) {
	number, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return slot{}, -1, false
	}
	if i, ok := slices.BinarySearchFunc(c.slots, number, func(s slot, n int64) int { return cmp.Compare(s.number, n) }); ok {
		return c.slots[i], i, true
	}
	if h, ok := c.render.portable.Load(number); ok {
		return slot{number: number, hole: h.(hole)}, -1, true
	}
	return slot{}, -1, false
}

// trimMarker removes the rest of s's marker from the text on either side of its nonce and number. For a token, it
// also notes how that is to be written.
func (s *slot) trimMarker(before, after []byte) (_, _ []byte, whole bool) {
	if !s.isToken() {
		before, started := bytes.CutSuffix(before, []byte(markerStart))
		after, ended := bytes.CutPrefix(after, []byte(markerEnd))
		return before, after, started && ended
	}
	for _, end := range tokenEnds {
		if after, ended := bytes.CutPrefix(after, []byte(end.text)); ended {
			s.hole.kind = end.kind
			return before, after, true
		}
	}
	return before, after, false
}

func (c *cutter) err() error {
	for i, written := range c.written {
		switch s := &c.slots[i]; {
		case written:
		case !s.isToken():
			return fmt.Errorf("fragment: the output of %v %w", s, errAltered)
		case !strings.HasPrefix(s.hole.name, adapterPrefix):
			return fmt.Errorf("fragment: %v %w", s, errAlteredToken)
		}
	}
	if c.damaged {
		return errSomeAltered
	}
	return nil
}

var errSomeAltered = fmt.Errorf("fragment: the output of a partial, a hole or a token %w", errAltered)

// Where html/template or templ finds a value unsafe for CSS, a srcset or an attribute's name, it writes a fixed word
// in its place. Nothing of a marker is left there. If the template also wrote that marker properly, cut finds no fault.
var (
	failsafeWords = []string{"ZgotmplZ", "zTemplUnsafe"}
	inFilterPlace = regexp.MustCompile(
		`(?:(?i:style|srcset)\s*=\s*"[^"]*|(?i:<style)[^>]*>[^<]*|<\w(?:[^<>"]|"[^"]*")*)(?:ZgotmplZ|zTemplUnsafe)`)
)

// harmlessWord passes every filter. It stands for each marker while a template is probed.
const harmlessWord = "x"

// checkFiltered returns an error if a filter replaced a marker in out, which template wrote.
//
// A user's unsafe color gives the same word, and must not fail the page. So a template with the word in such a place
// is run again with harmless markers, and they are to blame only if the word then occurs less often.
func (x *render) checkFiltered(ctx context.Context, template func(context.Context, io.Writer) error, out []byte) error {
	found := countFailsafes(out)
	if found == 0 || !inFilterPlace.Match(out) {
		return nil
	}
	var again bytes.Buffer
	probe := &body{render: x, template: true, probing: true, cached: true}
	err := probe.enter(ctx, func(ctx context.Context) error { return template(ctx, &again) })
	if err == nil && countFailsafes(again.Bytes()) < found {
		return errSomeAltered
	}
	return nil
}

func countFailsafes(out []byte) (n int) {
	for _, word := range failsafeWords {
		n += bytes.Count(out, []byte(word))
	}
	return n
}
