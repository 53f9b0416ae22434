package sqlkey_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	"github.com/gencache/gencache/sqlkey"
)

var pool *sql.DB // opened with a PostgreSQL driver

func ExampleCollection() {
	ctx := context.Background()
	const blogID, offset = 7, 40

	key, err := sqlkey.Collection(ctx, pool, sqlkey.Postgres,
		"SELECT id, updated_at FROM posts WHERE blog_id = $1 ORDER BY id DESC LIMIT 20 OFFSET $2", blogID, offset)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("fetch the third page under", key)
}
