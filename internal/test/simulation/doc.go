// Package simulation tests the promises of docs/promises.md on random histories. It has only tests, and
// CONTRIBUTING.md says how to run them.
//
// A seed makes a world, which runs in a testing/synctest bubble, so a partition of many seconds costs nothing. The
// seed chooses:
//
//   - The world: one to three processes; a log, a remote, both or neither; three caches and a renderer of fragments,
//     with any lifetimes, jitter and leases; memory small enough to evict; wall clocks that differ.
//   - The calls: Get, Fetch, their batches, FetchAsync, batchers with and without partitions, trees, pages of fragments
//     with holes, Set, Touch, Delete, Clear and Sync; with deadlines, cancellations, Bypass and verification; on keys
//     with and without versions and generations.
//   - The loaders: slow, nested, failing, panicking and exiting; with DependOn, ExpireAt, DontStore and ForKey;
//     answering another version, not found, or too large a value.
//   - The links: slow, refusing, silent, losing replies, or reordering calls and delivering them late.
//   - The servers: the log is flushed, trimmed or failed over; the remote is flushed, rewound or corrupted.
//   - The processes: closed in the middle of calls and restarted; given more touches than they can keep unsent, or
//     remember.
//
// Each cached value refers to a record of how it was made: when it read the model database, and what went into it. An
// oracle checks every value, not-found and error that a read returns, nested reads included, against that record and
// the history of calls. It does not look inside the cache.
//
// A miss is always allowed, so the faults heal at the end. Then a new key must be loaded once and hit in every process
// that can share it, a batcher must make one load of concurrent misses, and a lease one load of several processes'.
// The internal invariants of every store must hold, and no goroutine may be left.
//
// A second, smaller kind of world checks the alarms of verification. It is described in verification_test.go, and
// its form for tracked values in inbox_test.go.
//
// A third has a database whose triggers write the log, and checks the promises of a check, of Poll, of requests and of
// transactions. It is described in database_test.go.
//
// # Limits
//
// A seed fixes the settings and the choices of each client and fault. It does not fix the order of goroutines that
// wake at one instant, nor the library's own random choices, so a failure may need a few tries to come back.
//
// There are no real servers, and no split brain. The clock moves only while every goroutine waits, so a race of a few
// instructions is seldom tested. For those, integration/linearizable puts real goroutines on one key.
package simulation
