package templ

import (
	"context"
	"io"

	"github.com/a-h/templ"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/fragment"
)

type post struct {
	ID       int
	Title    string
	Comments []comment
}

type comment struct {
	ID, Version int
	Text        string
}

func (p post) CacheKey() gencache.Key {
	return gencache.CollectionKey(gencache.RecordKey("post", p.ID), p.Comments)
}

func (c comment) CacheKey() gencache.Key {
	return gencache.RecordKey("comment", c.ID).Version(c.Version)
}

// cached returns component with its output cached under name and the record's key.
func cached[R gencache.Record](name string, component func(R) templ.Component) func(R) templ.Component {
	partial := &fragment.Partial[R]{
		Name: name,
		Key:  R.CacheKey,
		Body: func(ctx context.Context, w io.Writer, r R) error {
			// templ writes a style, script or Once block only the first time that a context meets it.
			return component(r).Render(templ.InitializeDocumentContext(ctx), w)
		},
	}
	return func(r R) templ.Component {
		return templ.ComponentFunc(func(ctx context.Context, w io.Writer) error { return partial.Render(ctx, w, r) })
	}
}

var (
	cachedPost    = cached("post", postView)
	cachedComment = cached("comment", commentView)
	cachedBadge   = cached("badge", badgeView)
)
