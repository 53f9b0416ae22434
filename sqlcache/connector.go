package sqlcache

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/sql/wrap"
	"github.com/gencache/gencache/sqllog"
)

// borrow returns a pool on c whose Close leaves c open.
func borrow(c driver.Connector) *sql.DB { return sql.OpenDB(struct{ driver.Connector }{c}) }

// examine returns the dialect of c's database, or the reason why it cannot be cached.
func examine(c driver.Connector, d sqllog.Dialect) (_ sqllog.Dialect, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	db := borrow(c)
	defer db.Close()
	if d == 0 {
		d = dialectOfDriver(c.Driver())
	}
	if d == 0 {
		if d, err = askDialect(ctx, db); err != nil {
			return 0, err
		}
	}
	switch {
	case d != sqllog.SQLite:
	case isInMemory(ctx, db):
		return 0, errors.New("an SQLite database in memory cannot be cached, because the log needs connections of its own; use a file")
	case locksExclusively(ctx, db):
		return 0, errors.New("an SQLite database in the locking mode EXCLUSIVE cannot be cached, because the log's connections " +
			"would lock the application out; use the mode NORMAL")
	case sharesCache(ctx, db):
		return 0, errors.New("an SQLite database with a shared cache cannot be cached, because the log's reads would make " +
			"the application's writes fail; remove cache=shared")
	}
	return d, nil
}

// dialectOfDriver knows the usual drivers, so that a process can start while its server is away.
func dialectOfDriver(d driver.Driver) sqllog.Dialect {
	t := reflect.TypeOf(d)
	if t == nil {
		return 0
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch t.PkgPath() {
	case "github.com/jackc/pgx/v5/stdlib", "github.com/lib/pq":
		return sqllog.Postgres
	case "github.com/go-sql-driver/mysql":
		return sqllog.MySQL
	case "modernc.org/sqlite", "github.com/mattn/go-sqlite3":
		return sqllog.SQLite
	}
	return 0
}

func askDialect(ctx context.Context, db *sql.DB) (sqllog.Dialect, error) {
	if err := db.PingContext(ctx); err != nil {
		return 0, fmt.Errorf("the server could not be asked what it is when the pool was opened; set Options.Dialect: %w", err)
	}
	var answer string
	answers := func(query string) bool { return db.QueryRowContext(ctx, query).Scan(&answer) == nil }
	switch {
	case answers(`SELECT version()`) && strings.HasPrefix(answer, "PostgreSQL"):
		return sqllog.Postgres, nil
	case answers(`SELECT @@innodb_page_size`):
		return sqllog.MySQL, nil
	case answers(`SELECT sqlite_version()`):
		return sqllog.SQLite, nil
	}
	return 0, errors.New("the server is not PostgreSQL, MySQL, MariaDB or SQLite, and no other can be cached; use sql.Open for it")
}

// isInMemory is false if the database cannot be opened yet.
func isInMemory(ctx context.Context, db *sql.DB) bool {
	var number int
	var name string
	var file sql.NullString
	return db.QueryRowContext(ctx, `PRAGMA database_list`).Scan(&number, &name, &file) == nil && file.String == ""
}

func locksExclusively(ctx context.Context, db *sql.DB) bool {
	var mode string
	return db.QueryRowContext(ctx, `PRAGMA locking_mode`).Scan(&mode) == nil && mode == "exclusive"
}

// sharesCache reports whether SQLite's connections have one cache, in which they lock tables and do not wait for each
// other. No pragma shows that, so it looks whether a setting of the cache passes from one connection to another.
func sharesCache(ctx context.Context, db *sql.DB) bool {
	var conns [2]*sql.Conn
	for i := range conns {
		var err error
		if conns[i], err = db.Conn(ctx); err != nil {
			return false
		}
		defer conns[i].Close()
	}
	const pragma = `PRAGMA journal_size_limit`
	var before, after int64
	if conns[0].QueryRowContext(ctx, pragma).Scan(&before) != nil {
		return false
	}
	set := func(limit int64) { _, _ = conns[1].ExecContext(ctx, fmt.Sprint(pragma, " = ", limit)) } // it needs no lock
	set(before + 1)
	defer set(before)
	return conns[0].QueryRowContext(ctx, pragma).Scan(&after) == nil && after != before
}

// A storeConnector closes a store with its pool.
type storeConnector struct {
	driver.Connector
	store *gencache.Store
}

func (c storeConnector) Close() error { return errors.Join(c.store.Close(), wrap.Close(c.Connector)) }
