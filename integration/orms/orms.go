// Package orms tests sqlcache under GORM, sqlx, sqlc, ent, bun and xorm. Its examples show a loader's queries being
// tracked under sqlc, sqlx, GORM and pgx. Each caches the same value, and one set of tests runs them all.
package orms

//go:generate go run github.com/sqlc-dev/sqlc/cmd/sqlc@v1.31.1 generate

// Package entdb is generated from entdb/schema by ent v0.14.6, without the packages enttest and hook.

import (
	"context"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/sqllog"
)

// Tables lists the tables of schema.sql, with the columns by which the examples narrow their reads.
var Tables = []sqllog.Table{
	{Name: "authors", By: []string{"id"}},
	{Name: "posts", By: []string{"author_id"}},
}

// A Profile is an author's name, and the titles of their posts.
type Profile struct {
	Name   string
	Titles []string
}

// A Reader reads a profile from the database. It knows nothing of the cache, and only passes its context on.
type Reader func(ctx context.Context, id int64) (Profile, error)

// Profiles caches what a Reader reads.
type Profiles struct {
	Log   *sqllog.Log
	Cache *gencache.Cache[Profile]
	Read  Reader
}

// Get returns an author's profile, which is kept until that author or one of their posts changes.
func (p Profiles) Get(ctx context.Context, id int64) (Profile, error) {
	return p.Cache.Fetch(ctx, gencache.NewKey(id), func(ctx context.Context) (Profile, error) {
		ctx = p.Log.Rows(ctx, "authors", "id", id)
		ctx = p.Log.Rows(ctx, "posts", "author_id", id)
		return p.Read(ctx, id)
	})
}
