package sqllog_test

import (
	"context"
	"database/sql"
	"fmt"
	"os"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/sqllog"
)

// The program must import a driver.
func Example() {
	ctx, dsn, user := context.Background(), os.Getenv("DATABASE_URL"), 42
	db, err := sql.Open("pgx", dsn)
	check(err)

	log, err := sqllog.New(db, sqllog.Postgres, sqllog.Options{Tables: []sqllog.Table{
		{Name: "entries"},
		{Name: "users"},
	}})
	check(err)
	check(log.Install(ctx))
	app, err := log.Open("pgx", dsn) // the application's pool
	check(err)
	store, err := gencache.NewStore(gencache.Config{Log: log})
	check(err)
	defer store.Close()
	counts, err := gencache.New(store, "counts", gencache.Options[int]{})
	check(err)

	n, err := counts.Fetch(ctx, gencache.NewKey(user), func(ctx context.Context) (n int, err error) {
		err = app.QueryRowContext(ctx, `SELECT count(*) FROM entries WHERE user_id = $1`, user).Scan(&n)
		return n, err
	})
	fmt.Println(n, err)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
