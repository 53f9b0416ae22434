// Package gencache is an in-process cache in which nobody deletes entries by hand.
//
// A [Key] is an identity, which says what a value is, and a version, which says which state of it. When a record
// changes, its key changes, the next read misses, and eviction removes the old entry. There is no invalidation
// to forget, and none that can race with a load.
//
// # What keeps a value fresh
//
// If it comes from your own database, package [github.com/gencache/gencache/sqllog] can do it all. Triggers report
// every write, and each value depends on the tables or rows that its loader read. Any key will do:
//
//	gencache.NewKey("unread", userID)
//
// If you hold the row, use its updated_at or version column:
//
//	gencache.RecordKey("post", p.ID).At(p.UpdatedAt)
//
// If the value shows a whole query result, use a digest of it, from [CollectionKey] or from package
// [github.com/gencache/gencache/sqlkey]:
//
//	gencache.CollectionKey(gencache.NewKey("front page"), posts)
//
// If there is no row, as with an outside API or a tenant, use a generation. One [Store.Touch] then outdates every
// value that depends on its [Scope], and every value that was built from those:
//
//	gencache.NewKey(store.Generation("building/42"), date)
//
// They mix freely.
//
// # Reading
//
// Make one [Store] per process, and with [New] one [Cache] for each kind of value. [Cache.Fetch] returns a value,
// and loads it on a miss. [FetchMulti] does so for a list, with one call of the loader for all the misses. A
// [Batcher] gathers the misses of many callers, like a dataloader. Callers that want the same key share one load, so
// there is no stampede. Packages [github.com/gencache/gencache/tree] and
// [github.com/gencache/gencache/fragment] cache nested values with one batch per level.
//
// # Several processes
//
// A [Log] carries touches to every process, and a [Remote] such as Redis or memcached is a second level behind
// memory. When either fails, reads miss and go to the loader.
//
// # What you have to do
//
//   - If you touch by hand, do so after the commit, and take a generation before reading the data, afresh for each request.
//   - In a loader, pass on the context that it was given. That is how a value inherits what its parts depend on.
//   - Inside a database transaction, use [Bypass].
//
// [Verify] and [Config.VerifyRate] compare hits with their loaders, and so find a wrong key or a missing touch.
// [WithTrace] tells why a read missed, and [Store.Stats] counts.
package gencache
