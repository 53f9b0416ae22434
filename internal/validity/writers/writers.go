// Package writers knows what this process is doing on the tracked pools of one database: whether it has written, which
// of its transactions are open and what they have written, and which loaders are running. The driver's wrapper tells it,
// and the rules of validity ask it.
//
// No other lock is taken while one of a Registry's is held.
package writers

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gencache/gencache/internal/validity/deps"
	"github.com/gencache/gencache/internal/validity/touch"
)

// A Registry is safe for concurrent use. The zero Registry works.
type Registry struct {
	writes        atomic.Uint64
	schemaChanges atomic.Uint64
	numWriting    atomic.Int32 // len(writing), so that a hit takes no lock while that is empty

	mu      sync.RWMutex // guards the fields below, and those of each Tx
	open    map[*Tx]struct{}
	writing []*Tx         // those of open that have written
	resumed chan struct{} // not nil during a Pause, and closed when that ends

	loaders loaders
}

// Wrote is called when a statement that may have written, committed or taken a lock has ended, whether or not it failed.
// No value is served afterwards without a new check.
func (r *Registry) Wrote() { r.writes.Add(1) }

// ChangedSchema is Wrote for a statement that may have changed the catalog.
func (r *Registry) ChangedSchema() {
	r.schemaChanges.Add(1)
	r.Wrote()
}

// Writes returns how often Wrote has been called.
func (r *Registry) Writes() uint64 { return r.writes.Load() }

// SchemaChanges returns how often ChangedSchema has been called.
func (r *Registry) SchemaChanges() uint64 { return r.schemaChanges.Load() }

// A Tx is an open transaction.
type Tx struct {
	registry *Registry
	ended    chan struct{}

	wrote     bool
	tables    []uint64
	allTables bool
	versions  map[*touch.Table][]uint64 // the identities whose record versions may be this transaction's, by their store
}

// maxVersions is how many identities a transaction remembers for one store. Past it, a rollback outdates everything.
const maxVersions = 50_000

// Begin is called just before a transaction begins. It waits for the end of a Pause.
func (r *Registry) Begin() *Tx {
	t := &Tx{registry: r, ended: make(chan struct{})}
	r.mu.Lock()
	defer r.mu.Unlock()
	if resumed := r.resumed; resumed != nil {
		r.mu.Unlock()
		<-resumed
		r.mu.Lock()
	}
	if r.open == nil {
		r.open = map[*Tx]struct{}{}
	}
	r.open[t] = struct{}{}
	return t
}

// Write is called before the transaction writes to tables. Each is the hash of the scope of all of its rows.
func (t *Tx) Write(tables []uint64) {
	t.registry.mu.Lock()
	defer t.registry.mu.Unlock()
	t.beginWriting()
	for _, table := range tables {
		if !slices.Contains(t.tables, table) {
			t.tables = append(t.tables, table)
		}
	}
}

// WriteAll is Write for when the tables are not known.
func (t *Tx) WriteAll() {
	t.registry.mu.Lock()
	defer t.registry.mu.Unlock()
	t.beginWriting()
	t.allTables = true
}

func (t *Tx) beginWriting() {
	r := t.registry
	if _, open := r.open[t]; open && !t.wrote {
		t.wrote = true
		r.writing = append(r.writing, t)
		r.numWriting.Add(1)
	}
}

// Undo is called when the transaction has rolled back some or all of its writes. The database may give out their record
// versions again, so it outdates the entries that may have been stored under those.
func (t *Tx) Undo() {
	t.registry.mu.Lock()
	versions := t.versions
	t.versions = nil
	t.registry.mu.Unlock()

	for table, identities := range versions {
		if len(identities) == maxVersions {
			table.Outdate([]string{touch.Everything})
			continue
		}
		scopes := make([]string, len(identities))
		for i, identity := range identities {
			scopes[i] = touch.IdentityScope(identity)
		}
		table.Outdate(scopes)
	}
}

// End is called when the transaction has ended. If it is unknown how, it counts as rolled back. Later calls do nothing.
func (t *Tx) End(committed bool) {
	if !committed {
		t.Undo()
	}
	r := t.registry
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, open := r.open[t]; !open {
		return
	}
	if t.wrote {
		// This comes first, so that a reader finds either the transaction open or a check due.
		r.Wrote()
		r.writing = slices.DeleteFunc(r.writing, func(other *Tx) bool { return other == t })
		r.numWriting.Add(-1)
	}
	t.versions = nil
	delete(r.open, t)
	close(t.ended)
}

// Writing reports whether an open transaction has written.
func (r *Registry) Writing() bool { return r.numWriting.Load() > 0 }

// Holds reports whether an open transaction has written a table that a value with these scopes has read. The caller may
// be inside that transaction, and must then see its writes.
func (r *Registry) Holds(scopes *deps.Set) bool {
	if !r.Writing() || !scopes.Tracked() {
		return false
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.ContainsFunc(r.writing, func(t *Tx) bool {
		return t.allTables || slices.ContainsFunc(t.tables, scopes.ReadsTable)
	})
}

// NoteVersion is called before a value is loaded or set under a record version. That version may come from any open
// transaction that has written, so the identity is outdated in table if one of them rolls back.
func (r *Registry) NoteVersion(table *touch.Table, identity uint64) {
	if !r.Writing() {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range r.writing {
		if t.versions == nil {
			t.versions = map[*touch.Table][]uint64{}
		}
		if len(t.versions[table]) < maxVersions {
			t.versions[table] = append(t.versions[table], identity)
		}
	}
}

// InTransaction reports whether any transaction is open.
func (r *Registry) InTransaction() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return len(r.open) > 0
}

// Pause waits until no transaction is open or ctx ends, and then keeps new ones from beginning until resume is called.
// In SQLite, a transaction that has read fails at its first write if another connection has written in between.
func (r *Registry) Pause(ctx context.Context) (resume func()) {
	for {
		r.mu.Lock()
		open := slices.Collect(maps.Keys(r.open))
		if len(open) == 0 || ctx.Err() != nil {
			defer r.mu.Unlock()
			return r.pause()
		}
		r.mu.Unlock()
		_ = awaitAll(ctx, open) // the next round sees that ctx has ended
	}
}

// pause needs the lock held. Of two pauses that overlap, transactions wait for the later one.
func (r *Registry) pause() (resume func()) {
	resumed := make(chan struct{})
	r.resumed = resumed
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.resumed == resumed {
			r.resumed = nil
		}
		close(resumed)
	}
}

// AwaitWriting waits until the open transactions that have written so far have ended.
func (r *Registry) AwaitWriting(ctx context.Context) error {
	r.mu.RLock()
	writing := slices.Clone(r.writing)
	r.mu.RUnlock()
	return awaitAll(ctx, writing)
}

func awaitAll(ctx context.Context, transactions []*Tx) error {
	for _, t := range transactions {
		select {
		case <-t.ended:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
