package session

import (
	"context"
	"fmt"
	"slices"

	"github.com/gencache/gencache/internal/sql/shapes"
	"github.com/gencache/gencache/internal/sql/sqltext"
	"github.com/gencache/gencache/internal/validity/writers"
)

// A transaction is one that is open on a connection, or may be.
type transaction struct {
	*writers.Tx
	isolation isolation

	doubtful bool    // only the connection can say whether it is open
	clean    bool    // see [Options.CleanTransactions]
	aborted  bool    // PostgreSQL will take COMMIT for ROLLBACK
	effects  effects // of all its statements

	// savepoints are the open ones, if the first of them began the transaction, as it can on SQLite.
	savepoints []string
}

// mayBegin reports whether a transaction may be open after a statement that runs outside one.
func (s *Session) mayBegin(st *Statement, e effects) bool {
	return st.command == begin || st.command == savepoint && s.pool.dialect.Traits().SavepointBegins ||
		e.has(mayBegin) || s.implicit
}

func (s *Session) begin() {
	s.tx = &transaction{Tx: s.pool.writers.Begin(), doubtful: true}
	s.open.Store(s.tx.Tx)
}

// end closes the transaction, if there is one.
func (s *Session) end(committed bool) {
	tx := s.tx
	if tx == nil {
		return
	}
	s.tx = nil
	s.open.Store(nil)
	s.nextIsolation = false
	if tx.effects.has(changesSession) { // SET LOCAL ends here, and a rollback undoes any SET
		s.changeSettings(nil)
	}
	if tx.effects.has(changesSchema) {
		s.pool.writers.ChangedSchema()
	}
	tx.End(committed && !tx.aborted)
}

// succeed applies a statement's command to the transaction.
func (s *Session) succeed(r Run) {
	st, tx := r.statement, s.tx
	if tx == nil {
		if st.command == commit { // of a transaction that began unseen
			s.pool.writers.Wrote()
		}
		return
	}
	switch st.command {
	case begin:
		tx.doubtful = false
		tx.isolation = st.isolation
		// PostgreSQL ignores a second BEGIN, and MySQL commits first.
		tx.clean = r.began && s.pool.CleanTransactions && s.pool.syntax == sqltext.Postgres && st.isolation != otherLevel
	case commit, rollback:
		s.end(st.command == commit)
		if st.chains || s.implicit {
			s.begin()
		}
	case savepoint:
		if r.began && !s.implicit || len(tx.savepoints) > 0 {
			tx.doubtful = false
			tx.savepoints = append(tx.savepoints, st.savepoint)
		}
	case release:
		if i := lastIndex(tx.savepoints, st.savepoint); i == 0 {
			s.end(true)
		} else if i > 0 {
			tx.savepoints = tx.savepoints[:i]
		}
	case rollbackTo:
		tx.Undo()
		tx.aborted = false
		tx.savepoints = tx.savepoints[:lastIndex(tx.savepoints, st.savepoint)+1]
		if tx.effects.has(changesSession) {
			s.changeSettings(nil)
		}
	}
}

// fail notes that a statement has failed.
func (s *Session) fail(r Run) {
	command, tx := r.statement.command, s.tx
	switch {
	case tx == nil:
	case r.began && command == begin:
		s.end(false)
	case s.pool.syntax == sqltext.Postgres && command != commit && command != rollback:
		tx.clean = false
		tx.aborted = true
		tx.Undo()
	default:
		// A deadlock or a constraint may have rolled everything back, and a commit that fails may leave it open.
		s.doubt()
	}
}

// doubt notes that the transaction may have ended, and that it may have done so by a rollback.
func (s *Session) doubt() {
	s.tx.doubtful = true
	s.tx.clean = false
	s.tx.Undo()
}

// SetInTransaction gives the session the server's word on whether a transaction is open, for a driver that shows it.
func (s *Session) SetInTransaction(open bool) {
	if !open {
		s.end(false)
		return
	}
	if s.tx == nil {
		s.begin()
		s.tx.WriteAll()
	}
	s.tx.doubtful = false
}

// probe asks the connection whether a transaction is open.
func (s *Session) probe(ctx context.Context) error {
	open, err := s.pool.dialect.InTransaction(ctx, s.ask)
	if err != nil {
		return fmt.Errorf("asking whether its connection is in a transaction: %w", shapes.Hide(err))
	}
	s.SetInTransaction(open)
	if !open && s.settings == nil { // with autocommit off, the question itself would have begun one
		s.implicit = false
	}
	return nil
}

func lastIndex(names []string, name string) int {
	for i, other := range slices.Backward(names) {
		if other == name {
			return i
		}
	}
	return -1
}
