package install

import (
	"context"
	"database/sql"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/journal"
	"github.com/gencache/gencache/internal/sql/sqlrun"
)

// A Dialect has the SQL with which one kind of database installs the log. The statements that it returns take no
// arguments, because they also go into the script.
type Dialect interface {
	journal.Dialect

	// CheckInstall fails if the log would harm this database, or miss its changes. It says which setting is the cause.
	CheckInstall(ctx context.Context, q sqlrun.Querier, c *catalog.Catalog) error

	// CreateLog returns the statements that create the log's own objects. They can be run again.
	//
	// If c.Version is 1, they migrate that format while its processes run. Those must stop serving old values, must not
	// install it again, and their TouchTx must go on working. Its triggers must go on working too, or be dropped here:
	// the installer drops them only once the new ones are there.
	CreateLog(c *catalog.Catalog) []string
	// DropLog returns the statements that remove the log's own objects, of any version. It returns none if c has none.
	DropLog(c *catalog.Catalog) []string

	// CreateTriggers returns the statements that complete one watch's set of triggers. The missing ones are some or all
	// of the wanted ones, in their order. [Statements] is the plain way.
	CreateTriggers(wanted, missing []catalog.Trigger) []string
	// RequireUnchanged returns statements that fail as [sqlrun.Busy] if the watch's triggers have been replaced since
	// they were read. It returns none if Exclusive rules that out.
	RequireUnchanged(w *catalog.Watch) []string
	// TouchSchema returns a statement that touches [catalog.SchemaScope] when its transaction commits.
	TouchSchema(c *catalog.Catalog) string
	// SchemasWithTriggers returns the schemas that Uninstall has to read in order to find every build's triggers.
	SchemasWithTriggers(ctx context.Context, q sqlrun.Querier) ([]string, error)

	// Exclusive calls change, which reads the catalog and then calls Run for each step, while no other process changes
	// the installation. It returns [sqlrun.ErrInstalling] if one does. A process that freezes there must not hold up
	// writers for long. If Run takes the lock itself, and a step can be repeated, Exclusive may just pass db on.
	Exclusive(ctx context.Context, db *sql.DB, change func(sqlrun.Querier) error) error
	// Run executes the statements of one step: those for the log's own objects, or for one watch's triggers. Its waits
	// for locks are short. [sqlrun.ExecAll] is the plain way.
	Run(ctx context.Context, q sqlrun.Querier, statements []string) error
}

// Statements returns the statements that create the triggers, in order.
func Statements(triggers []catalog.Trigger) (statements []string) {
	for _, t := range triggers {
		statements = append(statements, t.Create...)
	}
	return statements
}
