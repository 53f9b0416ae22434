// Package engine is a cache behind the public API. It ties the other internal packages together, and has the one path
// by which values are loaded.
//
// A read has seven steps, as in docs/architecture.md. A hit ends after the second. Every load goes through Batch.Run, in
// batch.go: start there.
//
//  1. hit.go: find the key's entry in memory.
//  2. hit.go: have package validity check it.
//  3. claim.go: for each miss, join the key's running load or start one.
//  4. remote.go: ask the remote for the keys that this batch is to load. lease.go takes their leases.
//  5. load.go: call the loader, with a collector of dependencies in its context.
//  6. finish.go: store the values that are still valid, wake their waiters, and write the remote.
//  7. wait.go: wait for the loads that were joined, and claim again what they could not answer.
//
// variants.go extends these steps to values whose full key is known only after their load, as a fragment's is, and
// verify.go sends hits through them. parts.go has what a value inherits from those that its loader read, and write.go
// has Set, Delete and Clear.
//
// Package validity has the rules about touches, deadlines and the log's lag. The engine adds only the order of writes to
// one key: a Set or a newer load displaces a running one. What a loader is, and how its answers are matched to keys, is
// up to a Loader: package fetch has one for flat lists, and package unfold one for trees.
//
// Lock order: a cache's flight.Group, the store's memory.Memory, then the touch table. Users' code is never called with
// one of them held. Store.mu guards only the lists of caches and links.
package engine
