package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"

	"github.com/gencache/gencache/examples/internal/crm"
	"github.com/gencache/gencache/examples/internal/sqldb"
)

//go:embed schema.sql
var tables string

// schema returns the SQL that fills an empty database, and gives it a random id.
func schema() string {
	return tables + "INSERT INTO site VALUES ('" + rand.Text()[:8] + "');" + crm.Schema
}

// source is the SQLite file or the PostgreSQL database that the blog runs on.
type source struct {
	plain       sqldb.DB // without the cache, for the booking service
	driver, dsn string
	name        string // to print, so without a password
	shell       string // a command that runs the SQL that follows it
	tempDir     string
}

func (s settings) openSource(ctx context.Context) (source, error) {
	switch {
	case s.postgres != "" && s.db != "":
		return source{}, errors.New("-db and -postgres each name a database; give one of them")
	case s.postgres != "":
		return openPostgres(ctx, s.postgres)
	case s.db != "":
		return openSQLite(ctx, s.db)
	case s.redis != "": // copies that share a Redis share a database too
		dir, err := os.UserCacheDir()
		if err == nil {
			dir = filepath.Join(dir, "gencache-blog")
			err = os.MkdirAll(dir, 0o700)
		}
		if err != nil {
			return source{}, fmt.Errorf("%w; name a file with -db", err)
		}
		return openSQLite(ctx, filepath.Join(dir, "blog.db"))
	}
	dir, err := os.MkdirTemp("", "gencache-blog-")
	if err != nil {
		return source{}, err
	}
	src, err := openSQLite(ctx, filepath.Join(dir, "blog.db"))
	if err != nil {
		return source{}, errors.Join(err, os.RemoveAll(dir))
	}
	src.tempDir = dir
	return src, nil
}

func openSQLite(ctx context.Context, path string) (source, error) {
	path, err := filepath.Abs(path) // the shell may run in another folder
	if err != nil {
		return source{}, err
	}
	db, err := sqldb.OpenSQLite(ctx, path, schema())
	return source{
		plain: db, driver: "sqlite", dsn: sqldb.SQLiteDSN(path),
		name: path, shell: "sqlite3 '" + strings.ReplaceAll(path, "'", `'\''`) + "'",
	}, err
}

func openPostgres(ctx context.Context, dsn string) (source, error) {
	pool, err := sql.Open("pgx", dsn)
	if err != nil {
		return source{}, err
	}
	db := sqldb.New(pool)
	err = db.Transact(ctx, func(tx *sql.Tx) error {
		// Two copies may start at once, and only one may fill the database.
		if _, err := tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock(hashtext('gencache blog'))`); err != nil {
			return err
		}
		var filled bool
		err := tx.QueryRowContext(ctx, `SELECT count(*) > 0 FROM pg_tables WHERE schemaname = current_schema AND tablename = 'crm_bookings'`).Scan(&filled)
		if err == nil && !filled {
			_, err = tx.ExecContext(ctx, schema())
		}
		return err
	})
	if err != nil {
		return source{}, errors.Join(fmt.Errorf("opening the database of -postgres: %w", err), db.Close())
	}
	return source{plain: db, driver: "pgx", dsn: dsn, name: "PostgreSQL", shell: `psql "$DSN" -c`}, nil
}

func (s source) close() {
	_ = s.plain.Close()
	if s.tempDir != "" {
		_ = os.RemoveAll(s.tempDir)
	}
}
