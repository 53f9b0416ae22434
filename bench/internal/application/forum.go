package application

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/gencache/gencache/bench/internal/workload"
)

var forumApp = app{
	name:       "forum",
	title:      "A forum on PostgreSQL",
	contenders: []string{uncached, tracked, polling, withTTL, inRedis},
	setups:     []setup{{processes: 3}},
	length:     ttl,
	schema:     forumSchema,
	handler:    newForumHandler,
	traffic:    forumTraffic,
}

// forumTraffic has writes favour the same records as reads do, which is the hard case for a cache.
func forumTraffic(userCount int) traffic {
	users := workload.NewZipf(userCount, workload.Exponent)
	posts := workload.NewZipf(userCount*postsPerUser, workload.Exponent)
	t := traffic{next: func(random *rand.Rand, write bool) request {
		to := func(method, path string, about workload.Zipf) request {
			return request{method, fmt.Sprintf(path, about.Draw(random)), random.IntN(userCount)}
		}
		switch kind := random.IntN(10); {
		case write && kind < 5:
			return to(http.MethodPost, "/posts/%d/comments", posts)
		case write && kind < 9:
			return to(http.MethodPost, "/posts/%d/votes", posts)
		case write:
			return to(http.MethodPost, "/users/%d", users)
		case kind < 3:
			return to(http.MethodGet, "/users/%d", users)
		}
		return to(http.MethodGet, "/posts/%d", posts)
	}}
	for id := range userCount * postsPerUser {
		t.pages = append(t.pages, request{method: http.MethodGet, path: fmt.Sprint("/posts/", id)})
		if id < userCount {
			t.pages = append(t.pages, request{method: http.MethodGet, path: fmt.Sprint("/users/", id)})
		}
	}
	return t
}

// forumSchema fills a forum with sample data: five posts for each user, and five comments on each post.
func forumSchema(users int) []string {
	return []string{
		`CREATE TABLE users (id bigint PRIMARY KEY, name text NOT NULL, bio text NOT NULL, revision bigint NOT NULL)`,
		`CREATE TABLE posts (id bigint PRIMARY KEY, author_id bigint NOT NULL REFERENCES users, title text NOT NULL,
			body text NOT NULL, votes bigint NOT NULL, created_at timestamptz NOT NULL DEFAULT now())`,
		`CREATE TABLE comments (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, post_id bigint NOT NULL REFERENCES posts,
			author_id bigint NOT NULL REFERENCES users, body text NOT NULL)`,
		fmt.Sprintf(`INSERT INTO users SELECT id, 'Sample user ' || id, repeat(md5(id::text), 4), 0
			FROM generate_series(0, %d) id`, users-1),
		fmt.Sprintf(`INSERT INTO posts SELECT id, id %% %d, 'Sample post ' || id, repeat(md5(id::text), 30), 0
			FROM generate_series(0, %d) id`, users, users*postsPerUser-1),
		`INSERT INTO comments (post_id, author_id, body)
			SELECT id, author_id, repeat(md5(n::text), 4) FROM posts, generate_series(1, 5) n`,
		`CREATE INDEX ON posts (author_id, id)`,
		`CREATE INDEX ON comments (post_id, id)`,
		`VACUUM ANALYZE`,
	}
}

const postsPerUser = 5

// The values that are cached. A revision, a count of votes and the newest comment's id only rise, which is how
// the clients tell a stale answer.
type (
	user struct {
		ID        int64
		Name, Bio string
		Revision  int64
	}
	post struct {
		ID, AuthorID int64
		Title, Body  string
		Votes        int64
		Created      time.Time
	}
	headline struct {
		ID    int64
		Title string
		Votes int64
	}
	comment struct {
		ID, AuthorID int64
		Body         string
	}
)

// A query reads one value, by an id.
type query[V any] struct {
	name string
	run  func(ctx context.Context, db *sql.DB, id int64) (V, error)
}

var userByID = query[user]{"user", func(ctx context.Context, db *sql.DB, id int64) (u user, err error) {
	err = db.QueryRowContext(ctx, `SELECT id, name, bio, revision FROM users WHERE id = $1`, id).
		Scan(&u.ID, &u.Name, &u.Bio, &u.Revision)
	return u, err
}}

var postByID = query[post]{"post", func(ctx context.Context, db *sql.DB, id int64) (p post, err error) {
	err = db.QueryRowContext(ctx, `SELECT id, author_id, title, body, votes, created_at FROM posts WHERE id = $1`, id).
		Scan(&p.ID, &p.AuthorID, &p.Title, &p.Body, &p.Votes, &p.Created)
	return p, err
}}

var headlinesByAuthor = query[[]headline]{"headlines", list(
	`SELECT id, title, votes FROM posts WHERE author_id = $1 ORDER BY id DESC LIMIT 10`,
	func(h *headline) []any { return []any{&h.ID, &h.Title, &h.Votes} })}

var commentsByPost = query[[]comment]{"comments", list(
	`SELECT id, author_id, body FROM comments WHERE post_id = $1 ORDER BY id DESC LIMIT 10`,
	func(c *comment) []any { return []any{&c.ID, &c.AuthorID, &c.Body} })}

func list[R any](text string, fields func(*R) []any) func(context.Context, *sql.DB, int64) ([]R, error) {
	return func(ctx context.Context, db *sql.DB, id int64) (all []R, err error) {
		rows, err := db.QueryContext(ctx, text, id)
		if err != nil {
			return nil, err
		}
		defer rows.Close()
		var row R
		for into := fields(&row); rows.Next(); all = append(all, row) {
			if err := rows.Scan(into...); err != nil {
				return nil, err
			}
		}
		return all, rows.Err()
	}
}
