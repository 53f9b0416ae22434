package differential

import (
	"database/sql"
	"fmt"
	"slices"
	"sync"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/integration/databases"
)

// This file has the steps of a run that hold connections: transactions, sessions and concurrent writers.

// transaction compares answers inside and outside a transaction, after each of its statements.
func (r *run) transaction() {
	tx := r.begin(r.subject.pool())
	defer func() { _ = tx.Rollback() }() // for when the run fails
	valid := r.validQueries()
	compare := func() {
		for _, q := range valid {
			r.compareQuery(tx, tx, q)
			r.compareQuery(r.subject.pool(), r.outside, q)
		}
	}
	if r.subject.knowsConnections() && r.IntN(2) == 0 {
		compare()
		r.exec(r.outside, r.statement(`{update}`))
		compare()
	}
	for _, s := range r.script("transaction") {
		if !r.exec(tx, s) {
			break
		}
		compare()
	}
	r.end(tx)
}

// overlap keeps three transactions open at once, and ends them in another order than that of their writes.
func (r *run) overlap() {
	foreign := r.begin(r.outside)
	open := []*sql.Tx{foreign, r.begin(r.subject.pool()), r.begin(r.subject.pool())}
	for _, tx := range open {
		defer func() { _ = tx.Rollback() }() // for when the run fails
	}
	valid := r.validQueries()
	compare := func() {
		for _, q := range valid {
			for _, tx := range open {
				if tx != foreign && r.subject.knowsConnections() {
					r.compareQuery(tx, tx, q)
				}
			}
			r.compareQuery(r.subject.pool(), r.outside, q)
		}
	}

	// One transaction only reads. The others write different rows, so that neither waits. SQLite has a single writer.
	writers := r.Perm(len(open))[:2]
	if r.engine == databases.SQLite {
		writers = writers[:1]
	}
	for id, writer := range writers {
		r.exec(open[writer], r.statement(fmt.Sprint(`UPDATE {A} SET {own} = {n} WHERE id = `, id)))
		compare()
	}
	for len(open) > 0 {
		i := r.IntN(len(open))
		r.end(open[i])
		open = slices.Delete(open, i, i+1)
		compare()
	}
}

func (r *run) begin(pool *sql.DB) *sql.Tx {
	options := &sql.TxOptions{}
	if r.engine != databases.SQLite {
		options.Isolation = []sql.IsolationLevel{sql.LevelDefault, sql.LevelReadCommitted, sql.LevelRepeatableRead}[r.IntN(3)]
	}
	tx, err := pool.BeginTx(r.t.Context(), options)
	require.NoError(r.t, err)
	r.note("BEGIN; -- %s, %s, isolation: %v", r.nameOf(tx), r.nameOf(pool), options.Isolation)
	return tx
}

func (r *run) end(tx *sql.Tx) {
	if r.IntN(3) == 0 {
		r.note("ROLLBACK; -- %s: %v", r.nameOf(tx), tx.Rollback())
	} else {
		r.note("COMMIT; -- %s: %v", r.nameOf(tx), tx.Commit())
	}
}

// validQueries leaves out those that fail, because PostgreSQL refuses all of a transaction after an error.
func (r *run) validQueries() []*query {
	return slices.DeleteFunc(slices.Clone(r.queries), func(q *query) bool { return q.last == nil })
}

// session compares answers on a connection with a state of its own, and beside it.
func (r *run) session() {
	conn, err := r.subject.pool().Conn(r.t.Context())
	require.NoError(r.t, err)
	defer conn.Close()
	r.add(&query{statement: r.statement(`{localTime}`)})
	for _, s := range r.script("session") {
		r.exec(conn, s)
		for _, q := range r.queries {
			r.compareQuery(conn, conn, q)
			r.compareQuery(r.subject.pool(), r.outside, q)
		}
	}
}

// race lets loads overlap writes. What they leave in the cache is compared afterwards. It is the one part of a run
// that its seed does not decide.
func (r *run) race() {
	ctx := r.t.Context()
	var writers, readers sync.WaitGroup
	for _, pool := range []*sql.DB{r.outside, r.subject.pool()} {
		var writes []statement
		for range 4 {
			s := r.statement(`{update}`)
			writes = append(writes, s)
			r.note("%v -- concurrently", s)
		}
		writers.Go(func() {
			for _, s := range writes {
				_, _ = pool.ExecContext(ctx, s.text, s.args...) // a write that fails changes no answer
			}
		})
	}
	written := make(chan struct{})
	for _, offset := range []int{0, liveQueries / 2} {
		readers.Go(func() {
			for i := offset; ; i++ {
				select {
				case <-written:
					return
				default:
					_, _, _ = r.subject.cached(ctx, r.subject.pool(), r.queries[i%liveQueries]) // no one answer is right yet
				}
			}
		})
	}
	writers.Wait()
	close(written)
	readers.Wait()
}
