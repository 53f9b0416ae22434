package orms_test

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"sync"
	"time"

	entsql "entgo.io/ent/dialect/sql"
	"github.com/jmoiron/sqlx"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/mysqldialect"
	"github.com/uptrace/bun/dialect/pgdialect"
	"github.com/uptrace/bun/dialect/sqlitedialect"
	bunmigrate "github.com/uptrace/bun/migrate"
	bunschema "github.com/uptrace/bun/schema"
	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/driver/sqlite"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"
	"xorm.io/xorm"
	"xorm.io/xorm/core"

	"github.com/gencache/gencache/integration/orms/entdb"
	entpost "github.com/gencache/gencache/integration/orms/entdb/post"
	"github.com/gencache/gencache/integration/orms/sqlcdb"
	"github.com/gencache/gencache/sqllog"
)

// A library keeps the table posts in the way that its own users would. The tests pass it no context of theirs.
type library interface {
	// migrate creates the table, or adds the column deleted_at if that is missing.
	migrate() error
	add(p Post) error
	// list returns the library's own models of an author's posts.
	list(authorID int64) (any, error)
	// transaction commits unless f fails.
	transaction(f func(library) error) error
}

// libraries has the function that puts each library on a pool.
var libraries = map[string]func(*sql.DB, client) (library, error){
	"GORM":          func(db *sql.DB, c client) (library, error) { return openGORM(db, c, false) },
	"GORM prepared": func(db *sql.DB, c client) (library, error) { return openGORM(db, c, true) },
	"sqlx":          openSqlx,
	"sqlc":          openSqlc,
	"ent":           openEnt,
	"bun":           openBun,
	"xorm":          openXorm,
}

// A Post is the model of the libraries that generate none.
type Post struct {
	ID        int64      `db:"id" bun:",pk,autoincrement" xorm:"'id' pk autoincr"`
	AuthorID  int64      `db:"author_id" gorm:"index" xorm:"'author_id' index"`
	Title     string     `db:"title"`
	CreatedAt time.Time  `db:"created_at"`
	DeletedAt *time.Time `db:"deleted_at"`
}

// TableName is for xorm, which would call the table post.
func (Post) TableName() string { return "posts" }

type gormLibrary struct{ db *gorm.DB }

func openGORM(db *sql.DB, c client, prepared bool) (library, error) {
	dialector := map[sqllog.Dialect]gorm.Dialector{
		sqllog.Postgres: postgres.New(postgres.Config{Conn: db, DriverName: c.driver}),
		sqllog.MySQL:    mysql.New(mysql.Config{Conn: db}),
		sqllog.SQLite:   sqlite.New(sqlite.Config{Conn: db}),
	}[c.Dialect()]
	orm, err := gorm.Open(dialector, &gorm.Config{PrepareStmt: prepared, Logger: logger.Discard})
	return gormLibrary{orm}, err
}

func (l gormLibrary) migrate() error   { return l.db.AutoMigrate(&Post{}) }
func (l gormLibrary) add(p Post) error { return l.db.Create(&p).Error }

func (l gormLibrary) list(authorID int64) (any, error) {
	var posts []Post
	err := l.db.Where(&Post{AuthorID: authorID}).Order("id").Find(&posts).Error
	return posts, err
}

func (l gormLibrary) transaction(f func(library) error) error {
	return l.db.Transaction(func(tx *gorm.DB) error { return f(gormLibrary{tx}) })
}

// handWritten is the migration of the libraries that have none of their own.
type handWritten struct {
	db *sql.DB
	client
}

func (m handWritten) migrate() error {
	id := map[sqllog.Dialect]string{sqllog.Postgres: "bigserial", sqllog.MySQL: "bigint AUTO_INCREMENT", sqllog.SQLite: "integer"}
	_, err := m.db.Exec(`CREATE TABLE IF NOT EXISTS posts (id ` + id[m.Dialect()] +
		` PRIMARY KEY, author_id bigint, title text, created_at timestamp NULL)`)
	if err == nil && lacksDeletedAt(m.db) {
		_, err = m.db.Exec(`ALTER TABLE posts ADD COLUMN deleted_at timestamp NULL`)
	}
	return err
}

func lacksDeletedAt(db *sql.DB) bool {
	return db.QueryRow(`SELECT count(deleted_at) FROM posts`).Scan(new(int)) != nil
}

// finish commits a transaction, or rolls it back if its work has failed.
func finish(tx interface {
	Commit() error
	Rollback() error
}, err error) error {
	if err != nil {
		return errors.Join(err, tx.Rollback())
	}
	return tx.Commit()
}

type sqlxLibrary struct {
	handWritten
	on sqlx.Ext
}

func openSqlx(db *sql.DB, c client) (library, error) {
	return sqlxLibrary{handWritten{db, c}, sqlx.NewDb(db, c.driver)}, nil
}

func (l sqlxLibrary) add(p Post) error {
	_, err := sqlx.NamedExec(l.on, `INSERT INTO posts (author_id, title, created_at) VALUES (:author_id, :title, :created_at)`, p)
	return err
}

func (l sqlxLibrary) list(authorID int64) (any, error) {
	var posts []Post
	err := sqlx.Select(l.on, &posts, l.on.Rebind(`SELECT * FROM posts WHERE author_id = ? ORDER BY id`), authorID)
	return posts, err
}

func (l sqlxLibrary) transaction(f func(library) error) error {
	tx, err := l.on.(*sqlx.DB).Beginx()
	if err != nil {
		return err
	}
	return finish(tx, f(sqlxLibrary{l.handWritten, tx}))
}

type sqlcLibrary struct {
	handWritten
	on sqlcdb.DBTX
}

func openSqlc(db *sql.DB, c client) (library, error) { return sqlcLibrary{handWritten{db, c}, db}, nil }

func (l sqlcLibrary) add(p Post) error {
	insert := l.Rebind(`INSERT INTO posts (author_id, title, created_at) VALUES (?, ?, ?)`)
	_, err := l.on.ExecContext(context.Background(), insert, p.AuthorID, p.Title, p.CreatedAt)
	return err
}

func (l sqlcLibrary) list(authorID int64) (any, error) {
	on := l.on
	if l.IsMySQL() {
		on = questionMarks{on}
	}
	return sqlcdb.New(on).ListTitles(context.Background(), authorID)
}

func (l sqlcLibrary) transaction(f func(library) error) error {
	tx, err := l.db.Begin()
	if err != nil {
		return err
	}
	return finish(tx, f(sqlcLibrary{l.handWritten, tx}))
}

// questionMarks lets MySQL run the code that sqlc has generated for PostgreSQL.
type questionMarks struct{ sqlcdb.DBTX }

func (q questionMarks) QueryContext(ctx context.Context, text string, args ...any) (*sql.Rows, error) {
	return q.DBTX.QueryContext(ctx, strings.ReplaceAll(text, "$1", "?"), args...)
}

// dialectNames are those of both ent and xorm.
var dialectNames = map[sqllog.Dialect]string{sqllog.Postgres: "postgres", sqllog.MySQL: "mysql", sqllog.SQLite: "sqlite3"}

type entLibrary struct{ client *entdb.Client }

func openEnt(db *sql.DB, c client) (library, error) {
	return entLibrary{entdb.NewClient(entdb.Driver(entsql.OpenDB(dialectNames[c.Dialect()], db)))}, nil
}

// entMigration guards ent's description of the tables, which is global, and which a migration writes to.
var entMigration sync.Mutex

func (l entLibrary) migrate() error {
	entMigration.Lock()
	defer entMigration.Unlock()
	return l.client.Schema.Create(context.Background())
}

func (l entLibrary) add(p Post) error {
	return l.client.Post.Create().SetAuthorID(p.AuthorID).SetTitle(p.Title).SetCreatedAt(p.CreatedAt).Exec(context.Background())
}

func (l entLibrary) list(authorID int64) (any, error) {
	return l.client.Post.Query().Where(entpost.AuthorID(authorID)).Order(entpost.ByID()).All(context.Background())
}

func (l entLibrary) transaction(f func(library) error) error {
	tx, err := l.client.Tx(context.Background())
	if err != nil {
		return err
	}
	return finish(tx, f(entLibrary{tx.Client()}))
}

type bunLibrary struct{ db bun.IDB }

func openBun(db *sql.DB, c client) (library, error) {
	dialect := map[sqllog.Dialect]bunschema.Dialect{
		sqllog.Postgres: pgdialect.New(),
		sqllog.MySQL:    mysqldialect.New(),
		sqllog.SQLite:   sqlitedialect.New(),
	}[c.Dialect()]
	return bunLibrary{bun.NewDB(db, dialect)}, nil
}

// migrate uses bun's migrator, whose own tables are watched too.
func (l bunLibrary) migrate() error {
	ctx, db := context.Background(), l.db.(*bun.DB)
	migrations := bunmigrate.NewMigrations()
	add := func(name string, up func(context.Context, ...any) (sql.Result, error)) {
		migrations.Add(bunmigrate.Migration{Name: name, Up: func(ctx context.Context, _ *bunmigrate.Migrator, _ *bunmigrate.Migration) error {
			_, err := up(ctx)
			return err
		}})
	}
	add("1", db.NewCreateTable().Model((*Post)(nil)).Exec)
	if db.QueryRow(`SELECT count(*) FROM posts`).Scan(new(int)) == nil && lacksDeletedAt(db.DB) {
		add("2", db.NewAddColumn().Model((*Post)(nil)).ColumnExpr("deleted_at timestamp NULL").Exec)
	}
	migrator := bunmigrate.NewMigrator(db, migrations)
	if err := migrator.Init(ctx); err != nil {
		return err
	}
	_, err := migrator.Migrate(ctx)
	return err
}

func (l bunLibrary) add(p Post) error {
	_, err := l.db.NewInsert().Model(&p).Exec(context.Background())
	return err
}

func (l bunLibrary) list(authorID int64) (any, error) {
	var posts []Post
	err := l.db.NewSelect().Model(&posts).Where("author_id = ?", authorID).Order("id").Scan(context.Background())
	return posts, err
}

func (l bunLibrary) transaction(f func(library) error) error {
	return l.db.RunInTx(context.Background(), nil, func(_ context.Context, tx bun.Tx) error { return f(bunLibrary{tx}) })
}

type xormLibrary struct{ on xorm.Interface }

func openXorm(db *sql.DB, c client) (library, error) {
	engine, err := xorm.NewEngineWithDB(dialectNames[c.Dialect()], c.dsn, core.FromDB(db))
	return xormLibrary{engine}, err
}

func (l xormLibrary) migrate() error { return l.on.(*xorm.Engine).Sync(new(Post)) }

func (l xormLibrary) add(p Post) error {
	_, err := l.on.Insert(&p)
	return err
}

func (l xormLibrary) list(authorID int64) (any, error) {
	var posts []Post
	err := l.on.Asc("id").Find(&posts, &Post{AuthorID: authorID})
	return posts, err
}

func (l xormLibrary) transaction(f func(library) error) error {
	_, err := l.on.(*xorm.Engine).Transaction(func(tx *xorm.Session) (any, error) { return nil, f(xormLibrary{tx}) })
	return err
}
