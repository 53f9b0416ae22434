package remote

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// maxUndeleted bounds the keys that wait to be deleted. They take about 10 MiB.
	maxUndeleted = 100_000

	resendPause = 100 * time.Millisecond
)

// undeleted is the keys under which the server may still hold an old value, because a write failed.
type undeleted struct {
	mu      sync.Mutex        // guards all below
	keys    map[string]uint64 // the number of each key's last failure; not nil while a goroutine is sending them
	count   uint64            // numbers the failures
	dropped int               // keys for which there was no room
}

// DeleteLater deletes keys in the background, as soon as the server takes it. A value that could not be stored is not
// sent again, because it might replace a later one.
func (l *Link) DeleteLater(keys []string) {
	u := &l.undeleted
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.keys == nil && len(keys) > 0 {
		u.keys = map[string]uint64{}
		l.group.Go(l.resend)
	}
	u.count++
	for _, key := range keys {
		if len(u.keys) < maxUndeleted || u.keys[key] > 0 {
			u.keys[key] = u.count
		} else {
			u.dropped++
		}
	}
}

func (l *Link) resend() {
	for l.group.Sleep(resendPause) {
		l.deleteUndeleted(l.group.Context())
		if l.undeleted.finish() {
			return
		}
	}
}

// finish reports whether no key is left, and if so lets the next DeleteLater start a goroutine.
func (u *undeleted) finish() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.keys) == 0 {
		u.keys = nil
	}
	return u.keys == nil
}

// deleteUndeleted makes one attempt.
func (l *Link) deleteUndeleted(ctx context.Context) {
	if !l.Writable() {
		return
	}
	u := &l.undeleted
	u.mu.Lock()
	keys := slices.Collect(maps.Keys(u.keys))
	u.mu.Unlock()
	for batch := range slices.Chunk(keys, maxKeys) {
		asOf := u.failures()
		if l.Delete(ctx, batch) != nil {
			return
		}
		u.forget(asOf, len(batch), func(i int) string { return batch[i] })
	}
}

func (u *undeleted) failures() uint64 {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.count
}

// forget takes out n keys that a write has reached, except those that have failed again since it began.
func (u *undeleted) forget(asOf uint64, n int, keyAt func(i int) string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for i := 0; i < n && len(u.keys) > 0; i++ {
		if u.keys[keyAt(i)] <= asOf {
			delete(u.keys, keyAt(i))
		}
	}
}

// Flush makes a last attempt at the keys that were given to DeleteLater, and reports those that were never deleted.
func (l *Link) Flush(ctx context.Context) error {
	l.deleteUndeleted(ctx)
	u := &l.undeleted
	u.mu.Lock()
	defer u.mu.Unlock()
	if n := len(u.keys) + u.dropped; n > 0 {
		return fmt.Errorf("gencache: a remote may still hold %d values that were deleted or replaced", n)
	}
	return nil
}
