package journal

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/validity/touch"
)

// A Fingerprint sums up the state that can change without firing a trigger.
type Fingerprint struct {
	// Server changes when the log may have lost changes. That ends the epoch.
	Server string `json:"server,omitempty"`
	// Schemas has, for each schema, a digest of the definitions that a tracked value can depend on: watched tables and
	// their privileges, views, functions, and whatever could hide one of those. A change outdates every tracked value.
	Schemas map[string]string `json:"schemas"`
	// Tables has each table with triggers of any build, by [catalog.AllRowsScope].
	Tables map[string]TableFingerprint `json:"tables"`
	// Rest is a digest of the rest of the catalog, such as the names of unwatched tables. A change outdates nothing, and
	// only makes this process read the catalog again.
	Rest string `json:"-"`
}

// A TableFingerprint is one table's part of a [Fingerprint].
type TableFingerprint struct {
	Storage  string `json:"storage"`  // changes when the table is truncated, rewritten or made again
	Triggers string `json:"triggers"` // changes when they are made again or switched off
}

// storedFingerprint is kept as JSON in gencache_state. Every change up to it has its touches in the log.
type storedFingerprint struct {
	Epoch uint64 `json:"epoch"`
	Fingerprint
}

func (f Fingerprint) equal(other Fingerprint) bool {
	return f.Server == other.Server && f.Rest == other.Rest &&
		maps.Equal(f.Schemas, other.Schemas) && maps.Equal(f.Tables, other.Tables)
}

// touchesSince returns the scopes that outdate whatever may have changed since an older fingerprint.
func (f Fingerprint) touchesSince(old Fingerprint) (scopes []string) {
	sameTriggers := func(a, b TableFingerprint) bool { return a.Triggers == b.Triggers }
	if !maps.Equal(f.Schemas, old.Schemas) || !maps.EqualFunc(f.Tables, old.Tables, sameTriggers) {
		scopes = append(scopes, catalog.SchemaScope)
	}
	for _, scope := range slices.Sorted(maps.Keys(old.Tables)) {
		was, is := old.Tables[scope], f.Tables[scope]
		switch {
		case was.Storage == is.Storage:
		case was.Triggers == is.Triggers:
			scopes = append(scopes, scope)
		default: // the table was replaced, as by a restore, so its record versions may be given out again
			return []string{catalog.SchemaScope, touch.Everything}
		}
	}
	return scopes
}

// A comparison is a fingerprint that this process has seen, and whose touches are in the log.
type comparison struct {
	storedFingerprint
	schemas []string // those that it was taken of
}

// Compare implements [Storage].
func (s *server) Compare(ctx context.Context) (changed bool, err error) {
	if err := s.comparing.Lock(ctx); err != nil {
		return false, err
	}
	defer s.comparing.Unlock()
	if last := s.compared.Load(); last != nil && last.Epoch == s.known().Epoch {
		now, err := s.outbox.Fingerprint(ctx, last.schemas)
		if err != nil || now.equal(last.Fingerprint) {
			return false, err
		}
	}
	for {
		done, err := s.reconcile(ctx)
		if err != nil {
			return false, err
		}
		if done != nil {
			s.Catalogs.Forget() // this counts in CatalogChanges, so it must follow the touches
			s.compared.Store(done)
			return true, nil
		}
	}
}

// reconcile touches what has changed since the stored fingerprint, and then stores the new one. A crash between the two
// only repeats the touches. It returns nil if the epoch has ended, or if another process stored a fingerprint first.
func (s *server) reconcile(ctx context.Context) (*comparison, error) {
	oldText, epoch, err := s.outbox.StoredFingerprint(ctx)
	if err != nil {
		return nil, err
	}
	var old storedFingerprint
	if epoch == 0 || json.Unmarshal([]byte(oldText), &old) != nil {
		return nil, s.restart(ctx, epoch)
	}
	// The stored schemas include those that only other builds watch.
	now := &comparison{schemas: slices.AppendSeq(s.Catalogs.NamedSchemas(), maps.Keys(old.Schemas))}
	now.Epoch = epoch
	if now.Fingerprint, err = s.outbox.Fingerprint(ctx, now.schemas); err != nil {
		return nil, err
	}
	if old.Epoch == epoch {
		if old.Server != now.Server {
			return nil, s.restart(ctx, epoch)
		}
		if scopes := now.touchesSince(old.Fingerprint); len(scopes) > 0 {
			if _, err := s.Append(ctx, scopes); err != nil {
				return nil, err
			}
		}
	}
	text, err := json.Marshal(now.storedFingerprint)
	if err != nil || string(text) == oldText {
		return now, err
	}
	if stored, err := s.outbox.StoreFingerprint(ctx, oldText, string(text)); !stored {
		return nil, err
	}
	return now, nil
}
