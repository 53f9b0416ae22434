// Package gencache is an in-process cache in which nobody deletes entries by hand.
//
// To cache an application's SQL queries, begin with package [github.com/gencache/gencache/sqlcache], which takes
// two lines and no keys. Use this package to cache more than a query's rows: objects, pages, or the answers of an
// outside API.
//
// # Reading
//
// Make one [Store] per process, or take that of sqlcache. With [New], add one [Cache] for each kind of value.
// [Cache.Fetch] returns a value, and on a miss calls your loader for it. [FetchMulti] does so for a list, with one call
// of the loader for all the misses. A [Batcher] gathers the misses of many callers, like a dataloader.
//
// Callers that want the same key share one load, so there is no stampede, and each gets its own copy of the value.
// Packages [github.com/gencache/gencache/tree] and [github.com/gencache/gencache/fragment] cache nested
// values with one batch per level.
//
// # What keeps a value fresh
//
// A [Key] is an identity, which says what a value is, and a version, which says which state of it.
//
// If the loader queries a tracked pool, from sqlcache or [github.com/gencache/gencache/sqllog], the key needs no
// version. Triggers report every write, and the value depends on the rows and columns that its queries can read:
//
//	gencache.NewKey("unread", userID)
//
// If you hold the row, put its updated_at or version column in the key. When the row changes its key does, the next
// read misses, and eviction removes the old entry:
//
//	gencache.RecordKey("post", p.ID).At(p.UpdatedAt)
//
// If the value shows a whole list of rows, use a digest of their versions, from [CollectionKey] or from package
// [github.com/gencache/gencache/sqlkey]:
//
//	gencache.CollectionKey(gencache.NewKey("front page"), posts)
//
// If there is no row, as with an outside API or a tenant, use a generation. One [Store.Touch] then outdates every
// value that depends on its [Scope], and every value that was built from those:
//
//	gencache.NewKey(store.Generation("building/42"), date)
//
// One value may use several of these.
//
// # Several processes
//
// A [Log] carries touches to every process, and a [Remote] such as Redis or memcached is a second level behind
// memory. When either fails, reads miss and go to the loader.
//
// # What you have to do
//
//   - Put every input of the loader, such as the user, in the key.
//   - In a loader, pass on the context that it was given. That is how a value inherits what its parts depend on.
//   - If you touch by hand, do so after the commit. Take a generation before reading the data, afresh for each request.
//   - Inside a transaction on a pool that is not tracked, use [Bypass].
//
// [Verify] and [Config.VerifyRate] compare hits with their loaders, and so find a wrong key or a missing touch.
// [WithTrace] tells why a read missed, and [Store.Stats] counts. The repository's docs/glossary.md explains the words.
package gencache
