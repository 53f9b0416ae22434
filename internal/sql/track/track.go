// Package track finds what a query depends on, and tells the running loader.
//
// The work is in two steps. [Tracker.Plan] holds a query's text against the catalog, once for each text: it follows
// views, functions and policies (follow.go), finds the columns that may be read (columns.go), and the equalities that
// prove which rows (proof.go). [Plan.Declare] then runs for each query, and turns the arguments (value.go) into scopes.
//
// When in doubt there is no proof, and the query depends on the whole table. When even that may not be enough, the
// query is not tracked.
package track

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/journal"
	"github.com/gencache/gencache/internal/validity/deps"
)

// A Tracker tracks the queries on one database. It is safe for concurrent use.
type Tracker struct {
	Catalogs *catalog.Source
	Journal  *journal.Journal
	allowed  map[string]bool // Options.Allow, in lower case
	plans    planCache
}

// New returns a tracker that takes the caller's word for the functions and row policies in allow.
func New(catalogs *catalog.Source, j *journal.Journal, allow []string) *Tracker {
	tr := &Tracker{Catalogs: catalogs, Journal: j, allowed: map[string]bool{}}
	for _, name := range allow {
		tr.allowed[strings.ToLower(strings.NewReplacer(`"`, "", "`", "", "()", "").Replace(name))] = true
	}
	return tr
}

func (tr *Tracker) allows(schema, name string) bool {
	return len(tr.allowed) > 0 && (tr.allowed[strings.ToLower(name)] || tr.allowed[strings.ToLower(schema+"."+name)])
}

// Catalog returns a catalog that is as new as every schema change that the load's store has applied. The changes that
// it has yet to apply will outdate the value. The collector may be nil.
func (tr *Tracker) Catalog(ctx context.Context, collector *deps.Collector) (*catalog.Catalog, error) {
	if collector != nil {
		if err := tr.Journal.CheckFollowed(collector.Began()); err != nil {
			return nil, err
		}
		if !collector.Load().Checked {
			return nil, errHiddenLog
		}
	}
	return tr.Catalogs.Cached(ctx)
}

var errHiddenLog = errors.New("a wrapper hides the log's checks from the store; Config.Log must be or embed the *sqllog.Log")

// Refuse keeps the value that is being loaded from being stored, because of a query that cannot be tracked.
func Refuse(collector *deps.Collector, cause error) {
	collector.Untracked(fmt.Errorf("sqllog: a query cannot be tracked: %w", cause))
}
