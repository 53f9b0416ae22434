package catalog

import (
	"context"
	"encoding/json"

	"github.com/gencache/gencache/internal/sql/sqlrun"
	"github.com/gencache/gencache/internal/sql/sqltext"
)

// A Dialect reads the catalog of one kind of database. It has no state.
type Dialect interface {
	sqlrun.Classifier
	Traits() Traits
	// ReadCatalog reads the schemas in the connection's search path, the given ones, and those that they lead to.
	// If it finds a later [Catalog.Version] than this build knows, it need read no more.
	ReadCatalog(ctx context.Context, q sqlrun.Querier, schemas []string) (*Catalog, error)
	// SessionQuery returns a query that gives a connection's [Settings] as JSON, with the further ones that package
	// session reads.
	SessionQuery() string
	// InTransaction reports whether a transaction is open on the connection that ask runs statements on.
	InTransaction(ctx context.Context, ask Ask) (bool, error)
}

// Ask runs a statement on one connection, and returns the text of its first row's first column, or "" if there is none.
type Ask func(ctx context.Context, statement string) (string, error)

// Traits are the ways in which a kind of database differs from others, as far as shared code has to know.
type Traits struct {
	Syntax sqltext.Syntax

	NamesIgnoreCase   bool   // a query may spell a table's name in another case than the catalog does
	ViewsUseOwnSchema bool   // a view's definition leaves out its own schema, and not those of the search path
	BuiltinSchema     string // the schema of the built-in functions, if they have one
	SavepointBegins   bool   // SAVEPOINT outside a transaction begins one
	SingleWriter      bool   // a write to the log can make the application's open transaction fail
	LogHasOwnSchema   bool   // the search path may not lead to the log's tables

	// These are parts of error messages.
	HiddenTable       string // follows "does not exist"
	HiddenTriggers    string // follows the advice to call Install
	LogPrivileges     string // what a role needs in order to use the log
	TriggerPrivileges string // what it needs in order to create a trigger
}

// Settings is what a connection says about itself.
type Settings struct {
	Server   string   `json:"server"`   // tells the primary from its replicas
	Database string   `json:"database"` // empty where that is the schema
	Path     []string `json:"path"`     // the schemas in which a name without one is looked for
	Unsafe   string   `json:"unsafe"`   // a setting under which queries may see old or uncommitted data
}

// ReadSettings runs a dialect's SessionQuery.
func ReadSettings(ctx context.Context, q sqlrun.Querier, d Dialect) (s Settings, err error) {
	var answer []byte
	if err := q.QueryRowContext(ctx, d.SessionQuery()).Scan(&answer); err != nil {
		return s, err
	}
	err = json.Unmarshal(answer, &s)
	return s, err
}
