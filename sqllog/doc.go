// Package sqllog makes an SQL database the [gencache.Log]. Triggers turn every committed change to a watched table
// into a touch, whoever made it, and a query that a loader runs depends on the rows and columns that its text shows it
// can read. The application calls no Touch, and needs no other server.
//
// It works on PostgreSQL 14.12, MySQL 8, MariaDB 10.6 and SQLite 3.38, and on later versions.
//
//  1. [New] describes the tables to watch, and [Log.Install] creates the triggers.
//  2. The Log goes into [gencache.Config].
//  3. [Log.Open] returns the application's *sql.DB. The queries that a loader makes on it are tracked.
//
// Package sqlcache does all of that by itself, for an application that has no loaders.
//
// # Freshness
//
// Before a store serves a tracked value it makes a check: one read-only statement that brings every change committed
// so far. So a read never gets a value from before a commit, and concurrent reads share their check. [Options.Poll]
// trades that for speed. A change that fires no trigger, such as a migration from another process, holds within a
// second, or at once after [gencache.Store.Sync].
//
// # What is not stored
//
// When depending on tables is not enough, the value is returned and not stored, and the store's logger and the trace
// say why. That is so in a transaction, for a table that is not watched or lacks its triggers, for a column that is
// newer than those, for a row policy, and for a function that may read the session or the clock.
package sqllog
