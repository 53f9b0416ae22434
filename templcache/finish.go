package templcache

import (
	"bytes"
	"context"
	"regexp"
	"strings"

	"github.com/a-h/templ"
)

// finish writes a page without its marks. It keeps the first of each once-only part, and puts the nonce of ctx in.
//
// Styles and scripts go through templ again, with the request's own state. So those that templ.CSSMiddleware serves
// in a stylesheet are left out, as they are without the cache.
func finish(ctx context.Context, out *bytes.Buffer, page, mark string) error {
	out.Grow(len(page))
	pieces := split(page, mark)
	nonce := templ.EscapeString(templ.GetNonce(ctx))
	seen := map[piece]bool{}
	first := func(p piece) bool {
		defer func() { seen[p] = true }()
		return !seen[p]
	}
	for i := 0; i < len(pieces); i++ {
		var err error
		switch p := pieces[i]; p.kind {
		case text:
			out.WriteString(p.text)
		case nonceValue:
			out.WriteString(nonce)
		case nonceAttribute:
			if nonce != "" { // templ writes the attribute only if there is a nonce
				out.WriteString(escapedLike(p.text, nonceStart+nonce+`"`))
			}
		case blockBegin:
			if id, length := blockAt(pieces[i:]); !first(id) {
				i += length
			}
		case styles:
			if first(p) {
				err = templ.RenderCSSItems(ctx, out, classesIn(p.text))
			}
		case scripts:
			if first(p) {
				err = templ.RenderScriptItems(ctx, out, functionsIn(p.text)...)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// piece is a part of a page between marks, or what a mark stands for.
type piece struct {
	kind kind
	text string
}

type kind int

const (
	text           kind = iota
	nonceValue          // a mark that a template wrote from templ.GetNonce
	nonceAttribute      // the same, as a whole attribute; text is its quote, which is escaped in a srcdoc
	blockBegin          // of a once block; text is the id of its handle
	blockEnd
	styles  // a style element of css templates; text is their rules
	scripts // a script element of script templates; text is their functions
)

// How templ writes what it writes once.
const (
	nonceStart    = ` nonce="`
	styleStart    = `<style type="text/css"` + nonceStart
	scriptStart   = `<script` + nonceStart
	functionStart = "function __templ_"
)

// escapedQuote matches a quote that has been escaped once for each srcdoc around it.
var escapedQuote = regexp.MustCompile(`^&(amp;)*#34;`)

// escapedLike escapes s as often as quote has been.
func escapedLike(quote, s string) string {
	for q := `"`; q != quote; q = templ.EscapeString(q) {
		s = templ.EscapeString(s)
	}
	return s
}

func split(page, mark string) (pieces []piece) {
	isRules := map[string]bool{} // checking costs a hash, and many fragments hold the same element
	for {
		before, after, found := strings.Cut(page, mark)
		if !found {
			return append(pieces, piece{text, page})
		}
		p := piece{kind: nonceValue}
		switch {
		case strings.HasPrefix(after, onceBegin):
			p.kind = blockBegin
			p.text, after, _ = strings.Cut(after[len(onceBegin):], onceIDEnd)
		case strings.HasPrefix(after, onceEnd):
			p.kind = blockEnd
			after = after[len(onceEnd):]
		case strings.HasSuffix(before, nonceStart) && strings.HasPrefix(after, `"`):
			start := nonceStart
			p = piece{nonceAttribute, `"`}
			after = after[len(`"`):]
			if css, rest, ok := element(before, after, styleStart, "</style>"); ok && (isRules[css] || classesIn(css) != nil) {
				isRules[css] = true
				p = piece{styles, css}
				start = styleStart
				after = rest
			} else if js, rest, ok := element(before, after, scriptStart, "</script>"); ok && strings.HasPrefix(js, functionStart) {
				p = piece{scripts, js}
				start = scriptStart
				after = rest
			}
			before = before[:len(before)-len(start)]
		default:
			quote := escapedQuote.FindString(after)
			if outside, ok := strings.CutSuffix(before, " nonce="+quote); ok && quote != "" {
				p = piece{nonceAttribute, quote}
				before = outside
				after = after[len(quote):]
			}
		}
		pieces = append(pieces, piece{text, before}, p)
		page = after
	}
}

// element returns the content of the element whose nonce lies between before and after, if it begins with start.
func element(before, after, start, end string) (content, rest string, ok bool) {
	if !strings.HasSuffix(before, start) || !strings.HasPrefix(after, ">") {
		return "", "", false
	}
	return strings.Cut(after[len(">"):], end)
}

// blockAt returns what identifies the once block that pieces begin with, and the index of its end.
//
// The id of a handle is not enough: one that was made while the program ran has another in the process that stored
// the fragment. So the block's own text counts too. Once-only parts inside it do not, for a fragment may have had
// them earlier.
func blockAt(pieces []piece) (id piece, end int) {
	var own strings.Builder
	own.WriteString(pieces[0].text + onceIDEnd)
	for depth := 1; depth > 0 && end+1 < len(pieces); {
		end++
		switch p := pieces[end]; {
		case p.kind == blockBegin:
			depth++
		case p.kind == blockEnd:
			depth--
		case p.kind == text && depth == 1:
			own.WriteString(p.text)
		}
	}
	return piece{blockBegin, own.String()}, end
}

// classesIn splits rules of the form ".name_hash{css}". It returns nil unless css templates wrote them all.
func classesIn(rules string) (classes []templ.CSSClass) {
	for rules != "" {
		class, ok := firstClass(rules)
		if !ok {
			return nil
		}
		classes = append(classes, class)
		rules = rules[len(class.Class):]
	}
	return classes
}

// firstClass finds the end of a rule by the hash in its name, for a value may hold a brace.
func firstClass(rules string) (_ templ.ComponentCSSClass, ok bool) {
	id, rest, opened := strings.Cut(rules[1:], "{")
	name := id[:max(strings.LastIndexByte(id, '_'), 0)]
	if rules[0] != '.' || !opened || len(templ.CSSID(name, "")) != len(id) {
		return templ.ComponentCSSClass{}, false
	}
	for i := range len(rest) {
		if rest[i] == '}' && templ.CSSID(name, rest[:i]) == id {
			return templ.ComponentCSSClass{ID: id, Class: templ.SafeCSS("." + id + "{" + rest[:i+1])}, true
		}
	}
	return templ.ComponentCSSClass{}, false
}

// functionsIn splits the functions of script templates.
func functionsIn(js string) (list []templ.ComponentScript) {
	for js != "" {
		end := len(js)
		if i := strings.Index(js, "}"+functionStart); i >= 0 {
			end = i + len("}")
		}
		name, _, _ := strings.Cut(js[len("function "):], "(")
		list = append(list, templ.ComponentScript{Name: name, Function: js[:end]})
		js = js[end:]
	}
	return list
}
