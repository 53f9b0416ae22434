package sqlkey_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/sqlkey"
)

func latestTitles(ctx context.Context, db *sql.DB, cache *gencache.Cache[[]string], blogID int) ([]string, error) {
	const latest = " FROM posts WHERE blog_id = ? ORDER BY id DESC LIMIT 20"

	key, err := sqlkey.Collection(ctx, db, sqlkey.Scan, "SELECT id, version"+latest, blogID)
	if err != nil {
		return nil, err
	}
	return cache.Fetch(ctx, key, func(ctx context.Context) ([]string, error) {
		return queryStrings(ctx, db, "SELECT title"+latest, blogID)
	})
}

func queryStrings(ctx context.Context, db *sql.DB, query string, args ...any) ([]string, error) {
	fmt.Println("loading")
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []string
	for rows.Next() {
		var s string
		if err := rows.Scan(&s); err != nil {
			return nil, err
		}
		all = append(all, s)
	}
	return all, rows.Err()
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func Example() {
	ctx := context.Background()
	db := must(sql.Open("sqlite", ":memory:"))
	defer db.Close()
	db.SetMaxOpenConns(1) // each connection has a memory of its own
	must(db.Exec(`CREATE TABLE posts (id INTEGER PRIMARY KEY, blog_id INT, title TEXT, version INT);
		INSERT INTO posts VALUES (1, 7, 'Hello', 1), (2, 7, 'Draft', 1)`))

	store := must(gencache.NewStore(gencache.Config{}))
	defer store.Close()
	cache := must(gencache.New(store, "titles", gencache.Options[[]string]{}))

	fmt.Println(must(latestTitles(ctx, db, cache, 7)))
	fmt.Println(must(latestTitles(ctx, db, cache, 7)))
	must(db.Exec("UPDATE posts SET title = 'Final', version = version + 1 WHERE id = 2"))
	fmt.Println(must(latestTitles(ctx, db, cache, 7)))
	// Output:
	// loading
	// [Draft Hello]
	// [Draft Hello]
	// loading
	// [Final Hello]
}
