package sqlcache_test

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/sqlcache"
)

// The package's own examples cannot run, because its module has no driver.
func Example() {
	folder := must(os.MkdirTemp("", "blog"))
	defer os.RemoveAll(folder)
	dsn := "file:" + filepath.Join(folder, "blog.db") + "?_pragma=busy_timeout(5000)&_pragma=journal_mode(wal)"

	quiet := gencache.Config{Logger: slog.New(slog.DiscardHandler)}
	db := must(sqlcache.Open("sqlite", dsn, sqlcache.Options{Store: quiet}))
	defer db.Close()
	must(db.Exec(`CREATE TABLE posts (id integer PRIMARY KEY, title text); INSERT INTO posts VALUES (1, 'Hello')`))
	if err := db.Install(context.Background()); err != nil {
		panic(err)
	}
	show := func() {
		var title string
		if err := db.QueryRow(`SELECT title FROM posts WHERE id = ?`, 1).Scan(&title); err != nil {
			panic(err)
		}
		fmt.Println(title)
	}
	show()
	show()

	// Another program edits the post, and tells nobody.
	other := must(sql.Open("sqlite", dsn))
	defer other.Close()
	must(other.Exec(`UPDATE posts SET title = 'Hello again'`))
	show()
	// Output:
	// Hello
	// Hello
	// Hello again
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
