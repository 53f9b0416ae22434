package pages

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/gencache/gencache"
)

// database counts its queries.
type database struct {
	db      *sql.DB
	posts   int
	queries atomic.Int64
}

func (d *database) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	d.queries.Add(1)
	return d.db.QueryContext(ctx, query, args...)
}

// withPosts fills a schema of its own with sample posts of about 1 KB, with five comments each, and drops it after use.
func withPosts(dsn string, posts int, use func(*database) error) (err error) {
	config, err := pgx.ParseConfig(dsn)
	if err != nil {
		return err
	}
	schema := "bench_" + strings.ToLower(rand.Text())
	config.RuntimeParams["search_path"] = schema
	db := stdlib.OpenDB(*config)
	defer db.Close()
	if _, err := db.Exec("CREATE SCHEMA " + schema); err != nil {
		return err
	}
	defer func() {
		_, dropErr := db.Exec("DROP SCHEMA " + schema + " CASCADE")
		err = errors.Join(err, dropErr)
	}()
	for _, statement := range []string{
		fmt.Sprintf(`CREATE TABLE posts AS SELECT id::bigint, clock_timestamp() AS updated_at, now() AS created_at,
			'Sample post ' || id AS title, 'sample-post-' || id AS slug, 'Sample author ' || id %% 100 AS author,
			repeat(md5(id::text), 30) AS body, id * 7 AS views FROM generate_series(1, %d) id`, posts),
		`ALTER TABLE posts ADD PRIMARY KEY (id) INCLUDE (updated_at)`,
		`CREATE TABLE comments AS SELECT id AS post_id, n AS stars FROM posts, generate_series(1, 5) n`,
		`CREATE INDEX ON comments (post_id)`,
		`VACUUM ANALYZE posts, comments`,
	} {
		if _, err := db.Exec(statement); err != nil {
			return err
		}
	}
	return use(&database{db: db, posts: posts})
}

type post struct {
	id                        int64
	updated, created          time.Time
	title, slug, author, body string
	views                     int
	stars                     float64
}

func (p post) CacheKey() gencache.Key { return gencache.RecordKey("post", p.id).At(p.updated) }

// load runs a query whose columns go into the fields that into lists.
func (d *database) load(ctx context.Context, into func(*post) []any, query string, args ...any) ([]post, error) {
	rows, err := d.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var posts []post
	var p post
	for fields := into(&p); rows.Next(); posts = append(posts, p) {
		if err := rows.Scan(fields...); err != nil {
			return nil, err
		}
	}
	return posts, rows.Err()
}
