package main

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

type sitePage struct {
	Site     Site
	Shell    string
	WrongKey bool
	Verifies bool
}

func (b *blog) showSite(w http.ResponseWriter, r *http.Request) error {
	return respond(b, w, r, http.StatusOK, "site page", sitePage{Shell: b.shell, WrongKey: b.wrongKey, Verifies: b.verifyRate > 0})
}

type commentForm struct {
	Comment
	Invalid bool
}

func (b *blog) showComment(w http.ResponseWriter, r *http.Request) error {
	c, err := b.editableComment(r)
	if err != nil {
		return err
	}
	return respond(b, w, r, http.StatusOK, "comment page", commentForm{Comment: c})
}

func (b *blog) editComment(w http.ResponseWriter, r *http.Request) error {
	c, err := b.editableComment(r)
	if err != nil {
		return err
	}
	var ok bool
	if c.Body, ok = cleanText(r.PostForm.Get("body"), 500); !ok {
		return respond(b, w, r, http.StatusUnprocessableEntity, "comment page", commentForm{c, true})
	}
	if err := b.db.saveComment(r.Context(), c); err != nil {
		return err
	}
	showXrayIfAsked(w, r)
	http.Redirect(w, r, fmt.Sprintf("/#post-%d", c.PostID), http.StatusSeeOther)
	return nil
}

func (b *blog) editableComment(r *http.Request) (Comment, error) {
	id, err := strconv.ParseInt(r.PathValue("id"), 10, 32) // PostgreSQL refuses a wider one for an INTEGER
	if err != nil {
		return Comment{}, errNoSuchPage
	}
	c, err := b.db.comment(r.Context(), int(id))
	if err == nil && !visitorOf(r.Context()).User.MayEdit(c.AuthorID) {
		err = errForbidden
	}
	return c, err
}

type authorsForm struct{ Invalid bool }

func (b *blog) showAuthors(w http.ResponseWriter, r *http.Request) error {
	return respond(b, w, r, http.StatusOK, "authors page", authorsForm{})
}

func (b *blog) renameAuthor(w http.ResponseWriter, r *http.Request) error {
	v := visitorOf(r.Context())
	author, known := v.findUser(r.PostForm.Get("id"))
	if !known {
		return errNoSuchPage
	}
	if !v.User.MayEdit(author.ID) {
		return errForbidden
	}
	name, ok := cleanText(r.PostForm.Get("name"), 40)
	if !ok || strings.Contains(name, "\n") {
		return respond(b, w, r, http.StatusUnprocessableEntity, "authors page", authorsForm{Invalid: true})
	}
	if err := b.db.rename(r.Context(), author.ID, name); err != nil {
		return err
	}
	http.Redirect(w, r, "/", http.StatusSeeOther)
	return nil
}

// cleanText trims what a visitor typed, and reports whether it is up to limit characters of plain text, of which at
// least one can be seen. It escapes nothing: the templates do that.
func cleanText(typed string, limit int) (string, bool) {
	text := strings.TrimSpace(strings.ReplaceAll(typed, "\r\n", "\n"))
	ok := utf8.ValidString(text) && utf8.RuneCountInString(text) <= limit &&
		strings.ContainsFunc(text, isVisible) && !strings.ContainsFunc(text, isControl)
	return strings.ToValidUTF8(text, "\uFFFD"), ok
}

func isControl(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }

// isVisible is false for spaces of any width, for marks that need a letter, and for the few letters and symbols that
// are blank.
func isVisible(r rune) bool {
	const brailleBlank = '\u2800'
	return r != brailleBlank &&
		!unicode.In(r, unicode.Z, unicode.M, unicode.Cc, unicode.Cf, unicode.Other_Default_Ignorable_Code_Point)
}
