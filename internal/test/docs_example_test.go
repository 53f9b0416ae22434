package test

import (
	"context"
	"log"
	"os"

	"github.com/gencache/gencache/sqlcache"
)

// The manual quotes these two lines, so they have to compile.
func Example_twoLines() {
	ctx := context.Background()
	dsn := os.Getenv("DATABASE_URL")

	db, err := sqlcache.Open("pgx", dsn, sqlcache.Options{}) // in place of sql.Open
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	err = db.Install(ctx) // after the migrations, at every start
	if err != nil {
		log.Print("going on without the cache: ", err)
	}
}
