package fragment_test

import (
	"context"
	"database/sql"

	"github.com/gencache/gencache"
)

// A touch comes after the commit. Before it, a page could read the old rows and store them as current.
func Example_touchAfterCommit() {
	addComment := func(ctx context.Context, store *gencache.Store, tx *sql.Tx, postID int, text string) error {
		if _, err := tx.ExecContext(ctx, "INSERT INTO comments (post_id, text) VALUES (?, ?)", postID, text); err != nil {
			return err
		}
		if err := tx.Commit(); err != nil {
			return err
		}
		return store.Touch(ctx, gencache.ScopeOf("comments of post", postID))
	}
	_ = addComment // for a handler to call
}
