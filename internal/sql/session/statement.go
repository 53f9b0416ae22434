package session

import (
	"crypto/sha256"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gencache/gencache/internal/sql/sqltext"
)

// effects is a set of things that a statement may do.
type effects uint16

const (
	writes            effects = 1 << iota // it writes the tables that it names
	writesAny                             // it writes tables that its text does not show
	locks                                 // it takes a lock, and so may have waited for a writer
	changesSchema                         // or privileges, or it empties a table without firing triggers
	changesSession                        // the connection's settings or its temporary tables
	changesIsolation                      // of the present transaction, or of the next
	changesAutocommit                     // later statements may begin transactions by themselves
	mayBegin                              // a transaction may be open afterwards
	mayEnd                                // the transaction may be over afterwards
	hidesTemporary                        // it may make temporary tables that its text does not show
	readsLast                             // it asks about the statement before it, as FOUND_ROWS does
	changesDatabase                       // it is MySQL's USE
	readsElsewhere                        // its names may mean the tables of another database than the connection's

	// unknownFunction is what a function may do when nothing is known of it.
	unknownFunction = writesAny | locks | changesSession
	// unknownCode is the same for a procedure that has to leave the transaction as it found it.
	unknownCode = unknownFunction | changesSchema
	// anything is for a statement that is not understood.
	anything = unknownCode | mayBegin | mayEnd | hidesTemporary
)

func (e effects) has(some effects) bool { return e&some != 0 }

// A command is what a statement certainly does to a connection, if it succeeds.
type command uint8

const (
	noCommand command = iota
	begin
	commit
	rollback
	savepoint
	release
	rollbackTo
	lockTables
	unlockTables
)

// An isolation is the level that a transaction asks for.
type isolation uint8

const (
	defaultLevel isolation = iota
	readCommitted
	otherLevel
)

// A Statement is what a text does, as far as its words show. The text may hold several statements. It is safe for
// concurrent use.
type Statement struct {
	Text string

	syntax    sqltext.Syntax
	isQuery   bool // it is one statement that reads, and may lock what it reads; its functions may do more
	effects   effects
	command   command
	isolation isolation      // of begin
	chains    bool           // a commit or a rollback begins the next transaction
	savepoint string         // the name in savepoint, release and rollbackTo, in lower case
	tables    []string       // those that it writes, in lower case and without a schema
	temporary []string       // the temporary tables that it makes, in lower case
	calls     []sqltext.Name // what looks like a call of a function

	resolved atomic.Pointer[resolved]
	impure   atomic.Bool // its plan has found a function with effects, perhaps in a view

	describe sync.Once // sets the fields below
	digest   [sha256.Size]byte
	shape    string
}

// IsQuery reports whether the text is one statement that reads and takes no lock, if its functions are left aside.
func (st *Statement) IsQuery() bool { return st.isQuery && st.effects == 0 }

// IsLockingQuery reports whether the text is one statement that reads and locks, as FOR UPDATE does.
func (st *Statement) IsLockingQuery() bool { return st.isQuery && st.effects == locks }

// ReadsLast reports whether the statement asks about the one before it on its connection.
func (st *Statement) ReadsLast() bool { return st.effects.has(readsLast) }

// Elsewhere returns st as it is if it was prepared before a USE. MySQL goes on looking for its tables in the earlier
// database.
func (st *Statement) Elsewhere() *Statement {
	moved := parse(st.Text, st.syntax)
	moved.effects |= readsElsewhere
	return moved
}

// Describe returns a hash of the text, and the text without its literals.
func (st *Statement) Describe() (digest *[sha256.Size]byte, shape string) {
	st.describe.Do(func() {
		st.digest = sha256.Sum256([]byte(st.Text))
		st.shape = sqltext.Shape(st.Text, st.syntax)
	})
	return &st.digest, st.shape
}

// longestText bounds the memory that tokens take. A longer text is not understood.
const longestText = 1 << 20

// parse reads what text does.
func parse(text string, syntax sqltext.Syntax) *Statement {
	st := &Statement{Text: text, syntax: syntax}
	if len(text) > longestText {
		st.effects = anything
		return st
	}
	tokens, err := sqltext.Split(text, syntax)
	if err != nil {
		st.effects = anything
		return st
	}
	parts := splitAtSemicolons(tokens)
	for _, part := range parts {
		st.add(part)
	}
	if len(parts) > 1 {
		st.isQuery = false
		// An error may stop the text at any point, and an END may belong to the body of a trigger. So the connection
		// is asked afterwards where it stands.
		if st.command != noCommand {
			st.command = noCommand
			st.effects |= mayBegin | mayEnd | locks
		}
	}
	return st
}

func splitAtSemicolons(tokens sqltext.Tokens) (parts []sqltext.Tokens) {
	start := 0
	for i := 0; i <= len(tokens); i++ {
		if i < len(tokens) && !tokens[i].Is(";") {
			continue
		}
		if i > start {
			parts = append(parts, tokens[start:i])
		}
		start = i + 1
	}
	return parts
}

// add reads one statement.
func (st *Statement) add(ts sqltext.Tokens) {
	if st.addTransactionControl(ts) {
		return
	}
	switch first := ts[0]; {
	case first.Is("select", "with", "values", "table", "(", "insert", "replace", "update", "delete", "merge"):
		st.addData(ts)
		st.isQuery = st.effects&^locks == 0
	case first.Is("declare") && st.syntax == sqltext.Postgres, first.Is("do") && st.syntax == sqltext.MySQL:
		st.addData(ts)
	case first.Is("copy"):
		st.addCopy(ts)
	case first.Is("set"):
		st.addSet(ts)
	case first.Is("reset", "discard"):
		st.effects |= changesSession | changesIsolation
	case first.Is("use"):
		st.effects |= changesSession | changesDatabase
	case first.Is("pragma", "attach", "detach"):
		st.effects |= changesSession
	case first.Is("lock", "unlock"):
		st.addLock(first)
	case first.Is("create", "alter", "drop", "rename", "truncate", "grant", "revoke", "comment", "reassign", "refresh",
		"vacuum", "analyze", "reindex", "cluster", "optimize", "repair"):
		st.addDefinition(ts)
	case first.Is("explain", "describe", "desc"):
		if contains(ts, "analyze", "analyse") { // it runs the statement
			st.effects |= unknownFunction
		}
	case first.Is("show", "get"):
		if ts.At(1).Is("warnings", "errors", "count", "diagnostics", "current") {
			st.effects |= readsLast
		}
	case first.Is("listen", "unlisten", "notify", "prepare", "deallocate", "close", "checkpoint"):
	case first.Is("fetch", "move"): // the cursor's query runs now
		st.effects |= locks
	case first.Is("load"):
		st.effects |= unknownFunction
	case st.syntax == sqltext.Postgres && (first.Is("execute") || len(ts) == 1): // pgx takes a prepared statement's name
		st.effects |= unknownFunction
	case st.syntax == sqltext.Postgres:
		st.effects |= unknownCode
	default:
		st.effects |= anything
	}
}

// addTransactionControl reads a statement that begins or ends a transaction or a savepoint, and is false for any other.
func (st *Statement) addTransactionControl(ts sqltext.Tokens) bool {
	first, second := ts[0], ts.At(1)
	last := strings.ToLower(ts[len(ts)-1].Text)
	switch {
	case first.Is("begin") && (st.syntax != sqltext.MySQL || len(ts) == 1 || len(ts) == 2 && second.Is("work")),
		first.Is("start") && second.Is("transaction"),
		first.Is("xa") && second.Is("start", "begin"):
		st.command = begin
		st.isolation = isolationOf(ts)
	case first.Is("commit", "rollback") && second.Is("prepared"): // it ends another connection's transaction
		st.effects |= unknownCode
	case first.Is("rollback") && contains(ts, "to"):
		st.command = rollbackTo
		st.savepoint = last
	case first.Is("commit", "end"), first.Is("xa") && second.Is("commit"):
		st.command = commit
		st.chains = chains(ts)
	case first.Is("rollback", "abort"), first.Is("xa") && second.Is("rollback"):
		st.command = rollback
		st.chains = chains(ts)
	case first.Is("prepare") && second.Is("transaction") && len(ts) == 3: // it may yet be rolled back
		st.command = rollback
	case first.Is("xa"):
		st.effects |= mayEnd
	case first.Is("savepoint"):
		st.command = savepoint
		st.savepoint = last
	case first.Is("release"):
		st.command = release
		st.savepoint = last
	default:
		return false
	}
	return true
}

func isolationOf(ts sqltext.Tokens) isolation {
	switch {
	case contains(ts, "repeatable", "serializable"):
		return otherLevel
	case contains(ts, "committed", "uncommitted"): // PostgreSQL takes the second for the first
		return readCommitted
	}
	return defaultLevel
}

func chains(ts sqltext.Tokens) bool {
	i := index(ts, "chain")
	return i > 0 && !ts[i-1].Is("no")
}

func (st *Statement) addSet(ts sqltext.Tokens) {
	if ts.At(1).Is("statement") { // MariaDB runs another statement under the setting
		st.effects |= anything
		return
	}
	st.addData(ts)
	st.effects |= changesSession
	for _, t := range ts {
		switch name := strings.ToLower(strings.TrimLeft(t.Text, "@")); {
		case name == "autocommit" || name == "completion_type":
			st.effects |= changesAutocommit | mayBegin | mayEnd
		case st.syntax == sqltext.Postgres && strings.Contains(name, "transaction"):
			st.effects |= changesIsolation
		}
	}
	// MySQL's variables do not show a level that holds for the next transaction only.
	if second := ts.At(1); st.syntax == sqltext.MySQL && (second.Is("transaction") || setsNextIsolation(ts)) {
		st.effects |= changesIsolation
	}
}

// setsNextIsolation finds @@transaction_isolation without a scope, which MySQL reads as SET TRANSACTION.
func setsNextIsolation(ts sqltext.Tokens) bool {
	return slices.ContainsFunc(ts, func(t sqltext.Token) bool {
		return strings.HasPrefix(t.Text, "@") && strings.HasSuffix(strings.ToLower(t.Text), "_isolation")
	})
}

func (st *Statement) addLock(first sqltext.Token) {
	st.effects |= locks
	if st.syntax != sqltext.MySQL {
		return
	}
	st.effects |= mayEnd
	st.command = lockTables
	if first.Is("unlock") {
		st.command = unlockTables
	}
}

// addDefinition reads DDL and its like.
func (st *Statement) addDefinition(ts sqltext.Tokens) {
	if name, ok := temporaryTable(ts); ok {
		st.temporary = append(st.temporary, strings.ToLower(name))
		st.effects |= changesSession | locks
		return
	}
	st.effects |= changesSchema | writesAny
	if st.syntax == sqltext.MySQL { // it commits first
		st.effects |= mayEnd
	} else if ts[0].Is("drop", "alter") { // the table may be a temporary one
		st.effects |= changesSession
	}
}

// temporaryTable returns the name of the temporary table or view that the statement creates.
func temporaryTable(ts sqltext.Tokens) (name string, ok bool) {
	i := index(ts, "table", "view")
	if !ts[0].Is("create") || i < 0 {
		return "", false
	}
	temporary := contains(ts[:i], "temp", "temporary")
	i++
	if ts.At(i).Is("if") { // IF NOT EXISTS
		i += 3
	}
	if ts.At(i + 1).Is(".") {
		temporary = temporary || slices.Contains([]string{"temp", "pg_temp"}, strings.ToLower(ts.At(i).Text))
		i += 2
	}
	return ts.At(i).Text, temporary
}

func index(ts sqltext.Tokens, words ...string) int {
	return slices.IndexFunc(ts, func(t sqltext.Token) bool { return t.Is(words...) })
}

func contains(ts sqltext.Tokens, words ...string) bool { return index(ts, words...) >= 0 }
