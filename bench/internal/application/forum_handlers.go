package application

import (
	"context"
	"database/sql"
	"errors"
	"net/http"
	"strconv"
	"strings"
)

// A forum is the application. Every contender runs this same code.
type forum struct {
	db        *sql.DB
	users     source[user]
	posts     source[post]
	headlines source[[]headline]
	comments  source[[]comment]
}

// A page is the body of a response.
type page struct {
	Viewer, Author user
	Post           *post      `json:",omitempty"`
	Comments       []comment  `json:",omitempty"`
	Headlines      []headline `json:",omitempty"`
}

// An action answers a request of the viewer's about one record, and notes the versions that it shows or writes.
type action func(ctx context.Context, id int64, p *page, v *versions) error

func newForum(b *backend) *http.ServeMux {
	f := forum{b.db, newSource(b, userByID), newSource(b, postByID), newSource(b, headlinesByAuthor), newSource(b, commentsByPost)}
	mux := http.NewServeMux()
	for pattern, act := range map[string]action{
		"GET /posts/{id}":           f.showPost,
		"GET /users/{id}":           f.showUser,
		"POST /posts/{id}/comments": f.addComment,
		"POST /posts/{id}/votes":    f.vote,
		"POST /users/{id}":          f.editUser,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := f.serve(w, r, act); err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
		})
	}
	return mux
}

// serve looks up the signed-in user, as every request of a real application does, and then acts.
func (f forum) serve(w http.ResponseWriter, r *http.Request, act action) error {
	id, idErr := strconv.ParseInt(r.PathValue("id"), 10, 64)
	viewer, err := strconv.ParseInt(r.Header.Get("Viewer"), 10, 64)
	if err := errors.Join(idErr, err); err != nil {
		return err
	}
	var p page
	var v versions
	if p.Viewer, err = f.users.get(r.Context(), viewer); err != nil {
		return err
	}
	if r.Method == http.MethodGet {
		v.add(userRecord, viewer, p.Viewer.Revision)
	}
	if err := act(r.Context(), id, &p, &v); err != nil {
		return err
	}
	return respond(w, &p, v)
}

func (f forum) showPost(ctx context.Context, id int64, p *page, v *versions) error {
	post, err := f.posts.get(ctx, id)
	if err != nil {
		return err
	}
	p.Post = &post
	if p.Author, err = f.users.get(ctx, post.AuthorID); err != nil {
		return err
	}
	if p.Comments, err = f.comments.get(ctx, id); err != nil {
		return err
	}
	v.add(postRecord, id, post.Votes)
	v.add(userRecord, post.AuthorID, p.Author.Revision)
	v.add(commentsRecord, id, p.Comments[0].ID)
	return nil
}

func (f forum) showUser(ctx context.Context, id int64, p *page, v *versions) (err error) {
	if p.Author, err = f.users.get(ctx, id); err != nil {
		return err
	}
	v.add(userRecord, id, p.Author.Revision)
	p.Headlines, err = f.headlines.get(ctx, id)
	for _, h := range p.Headlines {
		v.add(postRecord, h.ID, h.Votes)
	}
	return err
}

var sampleComment = strings.Repeat("Sample comment. ", 8)

func (f forum) addComment(ctx context.Context, id int64, p *page, v *versions) error {
	var newest int64
	err := f.db.QueryRowContext(ctx, `INSERT INTO comments (post_id, author_id, body) VALUES ($1, $2, $3) RETURNING id`,
		id, p.Viewer.ID, sampleComment).Scan(&newest)
	v.add(commentsRecord, id, newest)
	return errors.Join(err, f.comments.forget(ctx, id))
}

func (f forum) vote(ctx context.Context, id int64, _ *page, v *versions) error {
	var author, votes int64
	err := f.db.QueryRowContext(ctx, `UPDATE posts SET votes = votes + 1 WHERE id = $1 RETURNING author_id, votes`, id).
		Scan(&author, &votes)
	v.add(postRecord, id, votes)
	return errors.Join(err, f.posts.forget(ctx, id), f.headlines.forget(ctx, author))
}

func (f forum) editUser(ctx context.Context, id int64, _ *page, v *versions) error {
	var revision int64
	err := f.db.QueryRowContext(ctx, `UPDATE users SET bio = reverse(bio), revision = revision + 1 WHERE id = $1
		RETURNING revision`, id).Scan(&revision)
	v.add(userRecord, id, revision)
	return errors.Join(err, f.users.forget(ctx, id))
}
