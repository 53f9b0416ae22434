package fragment_test

import (
	"context"
	"database/sql"

	"github.com/gencache/gencache"
)

// A touch comes after the commit. Before it, a page could read the old rows and store them as current.
func Example_touchAfterCommit() {
	var (
		ctx   context.Context
		store *gencache.Store
		tx    *sql.Tx // that has added a comment to post 9
	)
	save := func() error {
		if err := tx.Commit(); err != nil {
			return err
		}
		return store.Touch(ctx, gencache.ScopeOf("comments of post", 9))
	}
	check(save())
}
