// Package pgxcache is [sqlcache] for a native pgx pool:
//
//	pool, err := pgxcache.New(ctx, url, sqlcache.Options{}) // in place of pgxpool.New
//	err = pool.Install(ctx)                                 // after the migrations
//
// A [Pool] has the methods of a [pgxpool.Pool], so code that sqlc has generated takes it as it is. Its Query and QueryRow
// are cached, and those of its transactions. Batches, and queries on a connection from Acquire, go to the database.
// Package sqlcache says what is cached, and what a hit promises.
//
// To cache only what your own loaders build, give a pool or a connection a tracer from [NewTracer]. A value then depends
// on what its loader has read, as with [sqllog.Log.Open] for database/sql.
//
// In both cases queries, batches, CopyFrom and named prepared statements are seen. What is sent through Conn.PgConn, such
// as COPY TO, is not: pgx shows it to no tracer.
package pgxcache
