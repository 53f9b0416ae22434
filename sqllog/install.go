package sqllog

import "context"

// Install creates the log's tables and the triggers of [Options.Tables], where they are missing or out of date. Call
// it at every start, after the migrations. Many processes may call it at once, and when nothing differs it changes
// nothing and locks no table.
//
// A trigger cannot be created while a transaction is writing to its table. Install waits for a moment at a time, so
// that it holds up other writers only briefly, and after five seconds it returns an error that names the table. Until
// a later call succeeds, queries on that table are not cached.
//
// A query that may read a new column is not cached until Install has made the triggers compare that column. Install
// also migrates an earlier format in place, while the processes that use it are running.
//
// Install never takes away what another build needs: see [Log.Prune].
func (l *Log) Install(ctx context.Context) error { return l.parts().Installer.Install(ctx) }

// Prune is [Log.Install] for when no other build is running any longer. It also removes the triggers of tables and By
// columns that are not in this log's options, which cost writers time. A build that still runs stays correct, and
// caches less.
func (l *Log) Prune(ctx context.Context) error { return l.parts().Installer.Prune(ctx) }

// Check returns an error that says what is missing, unless the database has all that this log needs. It changes no
// definition. Call it at start where a migration tool runs the [Log.Script].
func (l *Log) Check(ctx context.Context) error { return l.parts().Installer.Check(ctx) }

// Script returns the SQL that [Log.Install] would run on a database that has the watched tables and no log, for a
// migration tool. It reads the tables' definitions, so generate it again when a migration changes them. It can be run
// more than once, and over an older installation.
//
// Each statement ends with a semicolon and an empty line. Some have semicolons inside: give the script to the server
// whole. For MySQL that takes multiStatements=true in the DSN, or the client's option --delimiter=//.
func (l *Log) Script(ctx context.Context) (string, error) { return l.parts().Installer.Script(ctx) }

// Uninstall removes the triggers of every build, and then the log's tables. Stores that still follow the log can no
// longer read it, so they stop serving tracked values at once, and the others that need a log
// after [gencache.Config.MaxLag].
func (l *Log) Uninstall(ctx context.Context) error { return l.parts().Installer.Uninstall(ctx) }
