package differential

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/integration/databases"
)

const (
	// Each step replaces the oldest of the queries, so a query lives through ten steps.
	liveQueries    = 40
	queriesPerStep = 4

	// outsideDDLHolds is how long the cache may take to see a schema change that was not made through its pool.
	outsideDDLHolds = 1100 * time.Millisecond
)

// A subject is a way to cache queries.
type subject interface {
	// pool is the application's.
	pool() *sql.DB
	install(ctx context.Context) error
	// cached answers a query through the cache.
	cached(ctx context.Context, on querier, q *query) (rows []string, hit bool, err error)
	// knowsConnections reports whether a hit must also suit the snapshot and the session of its connection.
	knowsConnections() bool
	// bypass returns a context under which a query reaches the database.
	bypass(ctx context.Context) context.Context
}

// A querier is a pool, a connection or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// A query is asked again after every statement, for as long as it lives.
type query struct {
	statement
	id      int
	isBatch bool
	last    []string // the database's last answer
	agreed  int      // the length of the history when the answers last agreed
}

// A run is one seed on one database.
type run struct {
	*generator
	*tally
	t       *testing.T
	seed    uint64
	outside *sql.DB // a plain pool, as another program would have
	subject subject
	queries []*query
	made    int      // how many queries there have been
	history []string // all statements but the queries, as a script
}

func newRun(t *testing.T, d *databases.Database, seed uint64, open func(*testing.T, *databases.Database) subject, total *tally) *run {
	r := &run{generator: newGenerator(d.Engine, seed), tally: total, t: t, seed: seed, outside: d.DB}
	for _, s := range r.schema() {
		r.exec(r.outside, s)
	}
	r.subject = open(t, d)
	r.install()
	return r
}

func (r *run) play(steps int) {
	for step := range steps {
		r.renewQueries()
		switch {
		case step%25 == 24:
			r.migrate()
		case step%25 == 6, step%25 == 16:
			r.transaction()
		case step%25 == 11:
			r.race()
		case step%25 == 20 && r.subject.knowsConnections():
			r.session()
		case step%50 == 27:
			r.overlap()
		case step%100 == 52:
			r.execAll(r.anyPool(), r.script("bulk"))
		default:
			r.exec(r.anyPool(), r.statement(`{write}`))
		}
		r.compare()
	}
}

func (r *run) renewQueries() {
	r.queries = r.queries[max(len(r.queries)+queriesPerStep-liveQueries, 0):]
	wanted := regexp.MustCompile(*match)
	for turn := r.made; len(r.queries) < liveQueries; turn++ {
		require.Less(r.t, turn-r.made, 1_000_000, "no query matches -differential.match")
		q := &query{isBatch: turn%12 == 0}
		if q.isBatch {
			q.statement = r.statement(`{batch}`)
		} else {
			q.statement = r.statement(`{query}`)
		}
		if wanted.MatchString(q.text) {
			r.add(q)
		}
	}
}

func (r *run) add(q *query) {
	r.made++
	q.id = r.made
	r.queries = append(r.queries, q)
	r.compareQuery(r.subject.pool(), r.outside, q)
}

func (r *run) anyPool() *sql.DB {
	if r.IntN(2) == 0 {
		return r.outside
	}
	return r.subject.pool()
}

func (r *run) install() {
	r.note("-- Install")
	if err := r.subject.install(r.t.Context()); err != nil {
		r.fail("Install failed: %v", err)
	}
}

// migrate changes the schema with the triggers in place.
func (r *run) migrate() {
	pool := r.subject.pool()
	if r.IntN(16) == 0 {
		pool = r.outside
	}
	migration := r.script("migration")
	for _, s := range r.expandAll(r.deal("witnesses")) {
		r.add(&query{statement: s})
	}
	for _, s := range migration {
		if s.text == "INSTALL" {
			r.install()
		} else {
			r.exec(pool, s)
		}
		if pool == r.outside {
			time.Sleep(outsideDDLHolds)
		}
		r.forgetPreparedStatements()
		r.compare()
	}
}

// forgetPreparedStatements closes idle connections, because PostgreSQL fails a prepared statement whose columns changed.
func (r *run) forgetPreparedStatements() {
	if !r.engine.IsPostgres() {
		return
	}
	for _, pool := range []*sql.DB{r.outside, r.subject.pool()} {
		pool.SetMaxIdleConns(0)
		pool.SetMaxIdleConns(4)
	}
}

// byTrigger matches the errors that show a trigger to be what failed. The schemas have none of their own.
var byTrigger = regexp.MustCompile(`(?i)gencache_(?:[0-9a-f]{12}_|log|outbox)|trigger|'(OLD|NEW)'|"(OLD|NEW)"|\b(OLD|NEW)\.`)

// exec reports whether the database accepted a statement.
func (r *run) exec(on querier, s statement) bool {
	_, err := on.ExecContext(r.t.Context(), s.text, s.args...)
	r.writes++
	if err == nil {
		r.note("%v -- %s", s, r.nameOf(on))
		return true
	}
	r.refusedWrites++
	r.note("-- %v -- %s: %v", s, r.nameOf(on), err)
	if byTrigger.MatchString(err.Error()) {
		r.fail("the log made a statement fail: %v", err)
	}
	return false
}

func (r *run) execAll(on querier, script []statement) {
	for _, s := range script {
		r.exec(on, s)
	}
}

func (r *run) nameOf(on querier) string {
	switch on.(type) {
	case *sql.Tx:
		return fmt.Sprintf("in transaction %p", on)
	case *sql.Conn:
		return "on the connection"
	}
	if on == r.outside {
		return "from outside"
	}
	return "through the pool"
}

func (r *run) compare() {
	for _, q := range r.queries {
		r.compareQuery(r.subject.pool(), r.outside, q)
	}
}

// compareQuery asks the cache first, so that nothing but the cache's own check can have told it of the last write.
func (r *run) compareQuery(cachedOn, realOn querier, q *query) {
	ctx := r.t.Context()
	got, hit, gotErr := r.subject.cached(ctx, cachedOn, q)
	want, wantErr := rowsOf(r.subject.bypass(ctx), realOn, q.statement)
	if (gotErr == nil) != (wantErr == nil) || !slices.Equal(got, want) {
		r.fail("the cache and the database disagree %s\n\nquery:    %v\ncache:    %q (hit: %v, error: %v)\ndatabase: %q (error: %v)"+
			"\n\nsince they last agreed:\n%s",
			r.nameOf(cachedOn), q.statement, got, hit, gotErr, want, wantErr, strings.Join(r.history[q.agreed:], "\n"))
	}
	if realOn != r.outside {
		return
	}
	if wantErr != nil {
		r.refusedQueries++
	} else {
		r.answers++
	}
	if hit {
		r.hits++
	}
	if q.last != nil && wantErr == nil && slices.Equal(q.last, want) {
		r.repeats++
	}
	q.last = want
	q.agreed = len(r.history)
}

func (r *run) note(format string, args ...any) {
	r.history = append(r.history, fmt.Sprintf(format, args...))
}

func (r *run) fail(format string, args ...any) {
	r.t.Helper()
	r.t.Logf("the whole history:\n%s", strings.Join(r.history, "\n"))
	r.t.Fatalf("%s\n\nto repeat: go test ./differential -run '%s' -differential.seed=%d -differential.seeds=1 -differential.steps=%d -differential.match=%q",
		fmt.Sprintf(format, args...), r.t.Name(), r.seed, *steps, *match)
}

// rowsOf returns the rows of a query as sorted lines. They are nil only with an error.
func rowsOf(ctx context.Context, on querier, s statement) ([]string, error) {
	rows, err := on.QueryContext(ctx, s.text, s.args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	values := make([]any, len(columns))
	targets := make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	lines := []string{}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		lines = append(lines, formatRow(values))
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	slices.Sort(lines)
	return lines, nil
}

func formatRow(values []any) string {
	fields := make([]string, len(values))
	for i, value := range values {
		switch value.(type) {
		case string, []byte:
			fields[i] = fmt.Sprintf("'%s'", value)
		default:
			fields[i] = fmt.Sprint(value)
		}
	}
	return strings.Join(fields, " ")
}
