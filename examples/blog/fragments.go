package main

import (
	"context"
	"fmt"
	"html/template"
	"io"
	"strings"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/fragment"
)

// fragments is the cached part of the blog: a site with a toolbar and posts, which have comments.
type fragments struct {
	*fragment.Renderer
	site    fragment.Partial[Site]
	toolbar fragment.Partial[Toolbar]
	post    fragment.Partial[Post]
	comment fragment.Partial[Comment]
}

func newFragments(store *gencache.Store, remote gencache.Remote, db database, wrongKey bool) (*fragments, error) {
	version, err := fragment.Digest(web)
	if err != nil {
		return nil, err
	}
	f := &fragments{}
	f.site = fragment.Partial[Site]{
		Name: "site", Key: Site.CacheKey,
		Body: func(ctx context.Context, w io.Writer, s Site) (err error) {
			if s.Posts, err = db.posts(ctx); err != nil {
				return err
			}
			return execute(ctx, f, w, "site", s)
		},
	}
	f.toolbar = fragment.Partial[Toolbar]{
		Name: "toolbar", Key: Toolbar.CacheKey,
		Body: func(ctx context.Context, w io.Writer, t Toolbar) error { return execute(ctx, f, w, "toolbar", t) },
	}
	f.post = fragment.Partial[Post]{
		Name: "post", Key: Post.CacheKey,
		Body: func(ctx context.Context, w io.Writer, p Post) (err error) {
			if p.AuthorName, err = db.authorName(ctx, p.AuthorID); err != nil {
				return err
			}
			if p.Comments, err = db.comments(ctx, p.ID); err != nil {
				return err
			}
			return execute(ctx, f, w, "post", p)
		},
	}
	f.comment = fragment.Partial[Comment]{
		Name: "comment", Key: Comment.CacheKey,
		Body: func(ctx context.Context, w io.Writer, c Comment) (err error) {
			// The query cache answers most of these. Either way the comment, its post and the site depend on that name.
			if c.AuthorName, err = db.authorName(ctx, c.AuthorID); err != nil {
				return err
			}
			return execute(ctx, f, w, "comment", c)
		},
	}
	if wrongKey {
		f.comment.Key = Comment.wrongKey
		version += " with a wrong key" // so that Redis hands its fragments to no correct copy
	}
	f.Renderer, err = fragment.New(store, "fragments", fragment.Options{
		Version: version,
		Vary:    func(ctx context.Context) string { return visitorOf(ctx).Language },
		TTL:     time.Hour, // only so that Redis drops old versions
		Remote:  remote,
		// Only the toolbar reads the role. So it and the site around it are kept for each role, and the posts once.
		Variants: map[string]func(context.Context) string{
			"role": func(ctx context.Context) string { return visitorOf(ctx).User.Role() },
		},
		Tokens: map[string]func(context.Context) string{
			"nonce": func(ctx context.Context) string { return visitorOf(ctx).Nonce },
		},
		Holes: map[string]func(context.Context, io.Writer, string) error{
			"edit link":   f.fillEditLink,
			"x-ray label": fillXrayLabel,
			"x-ray panel": fillXrayPanel,
		},
	})
	return f, err
}

// fillEditLink runs on every request, inside cached output too.
func (f *fragments) fillEditLink(ctx context.Context, w io.Writer, arg string) error {
	var comment, author int
	if _, err := fmt.Sscan(arg, &comment, &author); err != nil {
		return err
	}
	if !visitorOf(ctx).User.MayEdit(author) {
		return nil
	}
	return execute(ctx, f, w, "edit link", comment)
}

// view is what a template gets: its data, and methods that pass its context on. It reaches the visitor only in ways
// that the cache knows of, so a cached template cannot show one user's things to another.
type view[T any] struct {
	Data T
	ctx  context.Context
	f    *fragments
}

func execute[T any](ctx context.Context, f *fragments, w io.Writer, name string, data T) error {
	return templates.ExecuteTemplate(w, name, view[T]{data, ctx, f})
}

func (v view[T]) Site(s Site) (template.HTML, error)       { return v.f.site.HTML(v.ctx, s) }
func (v view[T]) Post(p Post) (template.HTML, error)       { return v.f.post.HTML(v.ctx, p) }
func (v view[T]) Comment(c Comment) (template.HTML, error) { return v.f.comment.HTML(v.ctx, c) }

func (v view[T]) Toolbar() (template.HTML, error) { return v.f.toolbar.HTML(v.ctx, Toolbar{}) }

func (v view[T]) Role() string  { return fragment.Variant(v.ctx, "role") }
func (v view[T]) Nonce() string { return fragment.Token(v.ctx, "nonce") }

// AttachToHead asks for the output of a template to stand in the head of every page that shows this fragment.
func (v view[T]) AttachToHead(name string) (template.HTML, error) {
	var out strings.Builder
	if err := templates.ExecuteTemplate(&out, name, v); err != nil {
		return "", err
	}
	return fragment.Attach(v.ctx, "head", template.HTML(out.String())), nil
}

func (v view[T]) Head() template.HTML { return fragment.Attached(v.ctx, "head") }

func (v view[T]) EditLink(c Comment) template.HTML {
	return fragment.Hole(v.ctx, "edit link", fmt.Sprint(c.ID, c.AuthorID))
}

func (v view[T]) XrayLabel(r gencache.Record) template.HTML {
	return fragment.Hole(v.ctx, "x-ray label", identity(r.CacheKey()))
}

func (v view[T]) XrayPanel() template.HTML { return fragment.Hole(v.ctx, "x-ray panel", "") }

func (v view[T]) Text(english string) string { return translate(visitorOf(v.ctx).Language, english) }
