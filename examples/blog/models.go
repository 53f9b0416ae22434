package main

import (
	"context"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/examples/internal/sqldb"
)

// A fragment's key holds what its parent hands it. What it queries itself is tracked, and needs no place in the key.

// Site is the list of posts.
type Site struct {
	Posts []Post // queried on a miss
}

// CacheKey never changes.
func (Site) CacheKey() gencache.Key { return gencache.NewKey("site") }

// Toolbar stands above the posts. It shows no data.
type Toolbar struct{}

// CacheKey never changes.
func (Toolbar) CacheKey() gencache.Key { return gencache.NewKey("toolbar") }

// Post is an article.
type Post struct {
	ID, AuthorID int
	Title, Body  string

	// These are queried on a miss.
	AuthorName string
	Comments   []Comment
}

// CacheKey has the row itself for a version, so the table needs no updated_at that a writer could forget.
func (p Post) CacheKey() gencache.Key {
	return gencache.RecordKey("post", p.ID).Version(p.AuthorID, p.Title, p.Body)
}

// Comment is a remark on a post.
type Comment struct {
	ID, PostID, AuthorID int
	Body                 string

	AuthorName string // queried on a miss
}

// CacheKey has the row itself for a version.
func (c Comment) CacheKey() gencache.Key {
	return gencache.RecordKey("comment", c.ID).Version(c.AuthorID, c.Body)
}

// wrongKey is the fault that -wrong-key plants. It lacks the text, so an edited comment is shown as it was.
func (c Comment) wrongKey() gencache.Key {
	return gencache.RecordKey("comment", c.ID).Version(c.AuthorID)
}

// Author is a user.
type Author struct {
	ID    int
	Name  string
	Admin bool
}

// Role is "admin" or "author".
func (a Author) Role() string {
	if a.Admin {
		return "admin"
	}
	return "author"
}

// MayEdit reports whether a may change the name and the comments of an author.
func (a Author) MayEdit(author int) bool { return a.Admin || a.ID == author }

// database has the blog's queries. None of them says anything to the cache.
//
// SQLite lets a shell put any value in any column. The casts keep one odd value from failing a whole page.
type database struct{ sqldb.DB }

func (db database) authors(ctx context.Context) ([]Author, error) {
	return sqldb.Select(ctx, db.DB, func(a *Author) []any { return []any{&a.ID, &a.Name, &a.Admin} },
		`SELECT id, name, lower(CAST(admin AS TEXT)) IN ('1', 't', 'true') FROM authors ORDER BY id`)
}

// authorName is empty for an author who does not exist, which the sqlite3 shell allows. The result then depends on
// the missing row, and is outdated when that is inserted.
func (db database) authorName(ctx context.Context, id int) (string, error) {
	names, err := sqldb.Select(ctx, db.DB, func(name *string) []any { return []any{name} },
		`SELECT name FROM authors WHERE id = $1`, id)
	if len(names) == 0 {
		return "", err
	}
	return names[0], err
}

func (db database) posts(ctx context.Context) ([]Post, error) {
	return sqldb.Select(ctx, db.DB, func(p *Post) []any { return []any{&p.ID, &p.AuthorID, &p.Title, &p.Body} },
		`SELECT id, CAST(author_id AS INTEGER), title, body FROM posts ORDER BY id`)
}

const selectComments = `SELECT id, CAST(post_id AS INTEGER), CAST(author_id AS INTEGER), body FROM comments `

func commentFields(c *Comment) []any { return []any{&c.ID, &c.PostID, &c.AuthorID, &c.Body} }

func (db database) comments(ctx context.Context, post int) ([]Comment, error) {
	return sqldb.Select(ctx, db.DB, commentFields, selectComments+`WHERE post_id = $1 ORDER BY id`, post)
}

func (db database) comment(ctx context.Context, id int) (Comment, error) {
	var c Comment
	err := db.QueryRowContext(ctx, selectComments+`WHERE id = $1`, id).Scan(commentFields(&c)...)
	if err != nil {
		return c, err
	}
	c.AuthorName, err = db.authorName(ctx, c.AuthorID)
	return c, err
}

func (db database) saveComment(ctx context.Context, c Comment) error {
	_, err := db.ExecContext(ctx, `UPDATE comments SET body = $1 WHERE id = $2`, c.Body, c.ID)
	return err
}

func (db database) rename(ctx context.Context, author int, name string) error {
	_, err := db.ExecContext(ctx, `UPDATE authors SET name = $1 WHERE id = $2`, name, author)
	return err
}
