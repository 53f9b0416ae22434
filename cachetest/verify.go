package cachetest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gencache/gencache"
)

// Verify fails the test whenever verification finds a wrong value in store, until the test ends. It returns the test's
// context under [gencache.Verify], in which every fetch that hits also runs its loader and compares.
//
// Mismatches that are found under other contexts count too, such as those of a test server's requests. So tests that run
// in parallel should not share a store.
func Verify(t testing.TB, store *gencache.Store) context.Context {
	t.Helper()
	var mu sync.Mutex // guards ended, and is held during a report, because one after the test has ended would panic
	var ended bool
	stop := store.Observe(gencache.Observer{Event: func(_ context.Context, e gencache.Event) {
		if e.Kind != gencache.EventMismatch {
			return
		}
		mu.Lock()
		defer mu.Unlock()
		if !ended {
			t.Errorf("%s", explain(e))
		}
	}})
	t.Cleanup(func() {
		stop()
		mu.Lock()
		defer mu.Unlock()
		ended = true
	})
	return gencache.Verify(t.Context())
}

const maxScopesShown = 8

// explain describes a mismatch and its possible causes.
func explain(e gencache.Event) string {
	m := e.Mismatch
	subject := fmt.Sprintf("the value of %v", e.Key)
	if e.Partial != "" {
		subject = fmt.Sprintf("the fragment %q of %v", e.Partial, e.Key)
	}
	first := fmt.Sprintf("gencache: cache %q holds %s, but loading it again gives something else", e.Cache, subject)
	if m.Path != "" {
		first += " at " + m.Path
	}
	lines := []string{first + "."}
	if m.Age > 0 {
		lines = append(lines, fmt.Sprintf("It was loaded %v ago.", m.Age.Round(time.Microsecond)))
	}

	scopes := fmt.Sprintf("%q", slices.Sorted(slices.Values(m.Scopes))[:min(len(m.Scopes), maxScopesShown)])
	if more := len(m.Scopes) - maxScopesShown; more > 0 {
		scopes += fmt.Sprintf(" and %d more", more)
	}
	ifDataChanged := "It depends on the scopes " + scopes + ". Touch one after the commit, or call DependOn in the loader for what changed."
	if len(m.Scopes) == 0 {
		ifDataChanged = "It depends on no scope. Give the key a version that changes with the data, Delete it after the commit, " +
			"or call DependOn in the loader and Touch that scope."
	}
	lines = append(lines, "What to fix:",
		"  - Did its data change? "+ifDataChanged+" With sqllog, make every query with the loader's context.")
	if e.Partial != "" {
		return strings.Join(append(lines,
			"  - Does its body show something of the request, such as the user, the time or a random id? Use a Variant, a Hole or a Token.",
		), "\n")
	}
	return strings.Join(append(lines,
		"  - Does the loader use something that the key lacks, such as the user, the tenant or the locale? Add it to the key.",
		"  - Did a caller change the value that it was given? Under Options.Shared, and in the parts that New logs, values are shared: copy it first, or set Options.Clone.",
		"  - Is the difference harmless, such as the time of the load or the order of unsorted rows? Set Options.Equal.",
	), "\n")
}
