// Package sqlcache caches the queries of an existing application. Change the line that opens the pool, and add one after
// the migrations:
//
//	db, err := sqlcache.Open("pgx", dsn, sqlcache.Options{}) // in place of sql.Open
//	err = db.Install(ctx)
//
// The field db.DB is an ordinary *sql.DB, for GORM, sqlx, sqlc, ent, bun, xorm or SQL written by hand. There are no keys
// to make, no contexts to pass and no tables to list. It works on PostgreSQL, MySQL, MariaDB and SQLite. Package pgxcache
// does the same for a native pgx pool.
//
// # The promise
//
// With default settings, a program cannot tell a cached answer from the database's own.
//
// [DB.Install] puts triggers on the tables. They note each change in the writer's own transaction, whoever the writer is:
// this process, another, or somebody at a shell. A result depends on the rows and columns that its query can read, so
//
//	SELECT title FROM posts WHERE author_id = 7
//
// is outdated by a new post of author 7 and by a change to one of that author's titles, and by nothing else.
//
// Before a hit is served, the process makes a check: one small read-only statement that brings the changes that have
// been committed. Concurrent callers share a check. So a hit on a costly query saves nearly all of its time, and a lone hit
// on a single row is slower than its query. There are two ways to need fewer checks:
//
//   - Under [cachehttp.Middleware], one check serves a whole reading request.
//   - With [sqllog.Options.Poll] in [Options.Log], a hit may be that old, and waits for no check. It then takes
//     microseconds. The process still sees its own writes at once.
//
// # What is cached
//
// A single query that reads watched tables, whether or not it is prepared. Its key is its text, its arguments with their
// types, and its session: the role, the search path, the time zone and the other settings that shape a result. The order
// of the values in an IN list does not count.
//
// On PostgreSQL at READ COMMITTED, a transaction is cached until its first write, lock or error. In any other
// transaction the queries go to the database.
//
// These go to the database too, with the driver's own rows and errors:
//
//   - whatever writes or locks, or reads the clock, a sequence or a setting;
//   - a query of a table with a row policy, or with a function that is not known to depend on its arguments alone;
//   - a query that reads no table, such as the SELECT 1 that tests a connection;
//   - whatever is not understood, and every query while the log cannot be read;
//   - most calls of a shape of query that seldom hits, such as one with a timestamp among its arguments.
//
// A result of over 2 MiB, or a twentieth of [gencache.Config.MaxBytes], streams and is not kept. An error is never kept.
// [gencache.Bypass] skips the cache for one call, and [gencache.Store.SetBypass] for all.
//
// # Caching more than a query
//
// [DB.Store] is an ordinary store. A value that a loader builds there from this pool's queries depends on all that they
// have read, whether they hit or not. Use that where turning rows into objects or pages costs more than the queries do.
//
// # Limits
//
//   - A query without ORDER BY may give its rows in an order that the database gave earlier.
//   - A change of the schema that is made from outside the process holds within a second.
//   - A connection is made only when a statement has to be sent. Call Ping to learn whether the server is there.
//   - [sql.Conn.Raw] gives a wrapper, whose method Unwrap() driver.Conn returns the driver's own connection.
//   - An SQLite connection without a busy timeout gets one of five seconds, because the log uses the same file.
package sqlcache
