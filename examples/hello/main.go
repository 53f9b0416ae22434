// Hello is the README's program: the smallest one that caches its queries.
package main

import (
	"context"
	"database/sql"
	"fmt"
	"os"

	_ "modernc.org/sqlite"

	"github.com/gencache/gencache/sqlcache"
)

func main() {
	dir := must(os.MkdirTemp("", "hello"))
	defer os.RemoveAll(dir)
	dsn := dir + "/app.db?_pragma=journal_mode(wal)&_pragma=busy_timeout(5000)"

	db := must(sqlcache.Open("sqlite", dsn, sqlcache.Options{})) // in place of sql.Open
	defer db.Close()
	must(db.Exec(`CREATE TABLE posts (title TEXT)`))
	check(db.Install(context.Background())) // after the migrations

	count := func() {
		var posts int
		check(db.QueryRow(`SELECT count(*) FROM posts`).Scan(&posts))
		fmt.Println("posts:", posts, "hits:", db.Store().Stats().Caches["sql"].Hits)
	}
	count() // posts: 0 hits: 0
	count() // posts: 0 hits: 1

	other := must(sql.Open("sqlite", dsn)) // a writer that knows nothing of the cache
	defer other.Close()
	must(other.Exec(`INSERT INTO posts VALUES ('Hello')`))
	count() // posts: 1 hits: 1
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
