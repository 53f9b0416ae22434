package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"strconv"
	"sync"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/journal"
	"github.com/gencache/gencache/internal/sql/sqlrun"
	"github.com/gencache/gencache/internal/validity/touch"
)

// storage is the log of one database.
//
// A write by the log can make the application's open transaction fail, so only Number and Append write, and the store
// picks their moment. Triggers number their own changes. All that is left for Number is what a check finds and cannot
// record: a new schema version, which the check shows as an unnumbered change, or a loss, which leaves it incomplete.
type storage struct {
	journal.Env

	mu            sync.Mutex
	check         *sql.Stmt       // checkQuery; SQLite takes longer to compile it than to run it
	known         mark            // the latest head that a check has shown
	ended         map[uint64]bool // the epochs before that one
	schemaVersion int64           // at the last check
	pending       schemaChange    // the last one that a check has found
	storedRetain  bool            // this process has told the log of its Retain
}

// A mark is a row of the log.
type mark struct {
	touch.Position
	nonce int64 // tells the row from one that took its place after a restore
}

// A state is what one statement found in the log's tables.
type state struct {
	head          mark
	known         mark          // what this process had seen before the statement
	knownNonce    sql.NullInt64 // of the row that is at that place now, unless it was trimmed
	storedVersion sql.NullInt64
	schemaVersion int64
}

// quietScope is touched for a schema version that outdates nothing.
const quietScope = "gencache:schema"

// NewStorage implements [journal.Dialect].
func (Dialect) NewStorage(env journal.Env) journal.Storage {
	return &storage{Env: env, ended: map[uint64]bool{}}
}

// checkQuery gives the state in its first row, and then the changes that follow a position, or else the oldest ones.
// Their limit is part of the text, because SQLite compiles a statement again whenever the argument of a LIMIT is set.
func checkQuery(limit int) string {
	return `SELECT
	coalesce((SELECT max(seq) FROM gencache_log), 0),
	coalesce((SELECT nonce FROM gencache_log ORDER BY seq DESC LIMIT 1), 0),
	NULL,
	0,
	coalesce((SELECT nonce FROM gencache_log WHERE seq = 0), 0),
	(SELECT nonce FROM gencache_log WHERE seq = ?1),
	(SELECT schema_version FROM gencache_catalog),
	(SELECT schema_version FROM pragma_schema_version)
UNION ALL SELECT * FROM (
	SELECT seq, nonce, scope, typeof(scope) = 'text', 0, NULL, NULL, 0 FROM gencache_log
	WHERE seq > iif(?2 = (SELECT nonce FROM gencache_log WHERE seq = 0) AND ?3 <= (SELECT max(seq) FROM gencache_log), ?3, 0)
	ORDER BY seq LIMIT ` + strconv.Itoa(limit) + `)`
}

// Check implements [journal.Storage].
func (s *storage) Check(ctx context.Context, after touch.Position, _ string) (c touch.Check, err error) {
	err = sqlrun.RetryWhileBusy(ctx, Dialect{}, func() (err error) {
		for done := false; !done && err == nil; {
			c, done, err = s.tryCheck(ctx, after)
		}
		return err
	})
	return c, err
}

// tryCheck is not done if the schema has changed again while it looked.
func (s *storage) tryCheck(ctx context.Context, after touch.Position) (c touch.Check, done bool, err error) {
	statement, err := s.prepare(ctx)
	if err != nil {
		return c, false, err
	}
	st, c, err := s.look(after, func(args ...any) (*sql.Rows, error) { return statement.QueryContext(ctx, args...) })
	if err != nil {
		return c, false, err
	}
	c.SchemaMoved = s.noteSchemaVersion(st.schemaVersion)
	incomplete := touch.Check{From: after, Head: after, Incomplete: true, SchemaMoved: c.SchemaMoved}
	if s.wentBack(st) {
		return incomplete, true, nil
	}
	if st.storedVersion.Int64 != st.schemaVersion {
		change, err := s.pendingChange(ctx, st)
		switch {
		case err != nil, change.from != st.storedVersion.Int64, change.to != st.schemaVersion:
			return c, false, err
		case change.verdict == lost:
			return incomplete, true, nil
		}
		c.Unnumbered = []touch.Change{scopeChange(change.to, change.scope())}
	}
	s.remember(st)
	return c, true, nil
}

func (s *storage) prepare(ctx context.Context) (*sql.Stmt, error) {
	s.mu.Lock()
	statement := s.check
	s.mu.Unlock()
	if statement != nil {
		return statement, nil
	}
	statement, err := s.DB.PrepareContext(ctx, checkQuery(journal.PageRecords))
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.check != nil {
		return s.check, statement.Close()
	}
	s.check = statement
	return statement, nil
}

// look reads the result of checkQuery, which query runs.
func (s *storage) look(after touch.Position, query func(args ...any) (*sql.Rows, error)) (st state, c touch.Check, err error) {
	s.mu.Lock()
	st.known = s.known
	s.mu.Unlock()
	rows, err := query(int64(st.known.Seq), int64(after.Epoch), int64(after.Seq))
	if err != nil {
		return st, c, err
	}
	defer rows.Close()

	if !rows.Next() {
		return st, c, cmp.Or(rows.Err(), sql.ErrNoRows)
	}
	var unused any
	err = rows.Scan(&st.head.Seq, &st.head.nonce, &unused, &unused, &st.head.Epoch, &st.knownNonce, &st.storedVersion, &st.schemaVersion)
	c.From = st.head.Position
	c.Head = st.head.Position
	if err == nil && c.Head != after {
		err = readChanges(rows, &c)
	}
	return st, c, err
}

// readChanges fills c with a page of the rows that follow the first of checkQuery.
func readChanges(rows *sql.Rows, c *touch.Check) error {
	var seq uint64
	var nonce int64
	var scope string
	var isRecord bool
	var unused any
	for size := 0; size < journal.PageBytes && rows.Next(); size += len(scope) {
		if err := rows.Scan(&seq, &nonce, &scope, &isRecord, &unused, &unused, &unused, &unused); err != nil {
			return err
		}
		if len(c.Numbered) == 0 {
			c.From.Seq = seq - 1
		}
		switch {
		case seq != c.From.Seq+uint64(len(c.Numbered))+1:
			return nil // rows were deleted by hand; the next check starts after the gap, and so shows it
		case isRecord:
			c.Numbered = append(c.Numbered, touch.Change{Scopes: journal.ParseRecord(scope)})
		default:
			c.Numbered = append(c.Numbered, scopeChange(nonce, scope))
		}
	}
	return rows.Err()
}

// scopeChange returns the change of a row that has one scope. The row of a schema version has that for its nonce, so it
// has the same ID before and after it is written.
func scopeChange(nonce int64, scope string) touch.Change {
	return touch.Change{ID: strconv.FormatInt(nonce, 10), Scopes: []touch.Scope{touch.NewScope(scope)}}
}

func (c schemaChange) scope() string {
	if c.verdict == migrated {
		return catalog.SchemaScope
	}
	return quietScope
}

// noteSchemaVersion forgets the catalog after any change of the schema, even one that outdates nothing.
func (s *storage) noteSchemaVersion(version int64) (moved bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if version != s.schemaVersion {
		moved = s.schemaVersion != 0
		s.schemaVersion = version
		s.Catalogs.Forget()
	}
	return moved
}

// wentBack reports whether the log has not begun, was emptied, or lacks what this process saw before.
func (s *storage) wentBack(st state) bool {
	switch {
	case st.head.Epoch == 0, !st.storedVersion.Valid:
		return true
	case st.known.Epoch == 0:
		return false
	case st.known.Epoch != st.head.Epoch:
		// A first epoch that follows another means that the database was replaced, and the log installed anew.
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.ended[st.head.Epoch] || !journal.FollowsLoss(st.head.Epoch)
	}
	return st.head.Seq < st.known.Seq || st.knownNonce.Valid && st.knownNonce.Int64 != st.known.nonce
}

// remember keeps the head for wentBack, unless a concurrent check has seen a later one.
func (s *storage) remember(st state) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case st.head.Epoch == s.known.Epoch && st.head.Seq > s.known.Seq:
		s.known = st.head
	case st.head.Epoch != s.known.Epoch && st.known.Epoch == s.known.Epoch:
		s.ended[s.known.Epoch] = true
		s.known = st.head
	}
}

// pendingChange compares the schema, once for each version.
func (s *storage) pendingChange(ctx context.Context, st state) (schemaChange, error) {
	s.mu.Lock()
	change := s.pending
	s.mu.Unlock()
	if change.from == st.storedVersion.Int64 && change.to == st.schemaVersion {
		return change, nil
	}
	change, err := compareSchema(ctx, s.DB)
	if err != nil {
		return change, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending = change
	return change, nil
}

// Compare implements [journal.Storage]. Every check looks at the schema, so this only says whether one is needed.
func (s *storage) Compare(ctx context.Context) (changed bool, err error) {
	var version int64
	err = sqlrun.RetryWhileBusy(ctx, Dialect{}, func() error {
		return s.DB.QueryRowContext(ctx, `PRAGMA schema_version`).Scan(&version)
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	return err == nil && version != s.schemaVersion, err
}

// Number implements [journal.Storage]. It takes the write lock only if there is something to write.
func (s *storage) Number(ctx context.Context) error {
	return sqlrun.RetryWhileBusy(ctx, Dialect{}, func() error {
		if err := s.storeRetain(ctx); err != nil {
			return err
		}
		st, err := s.readState(ctx, s.DB)
		if err != nil || s.isSettled(st) {
			return err
		}
		return Dialect{}.Exclusive(ctx, s.DB, func(q sqlrun.Querier) error { return s.settle(ctx, q) })
	})
}

// storeRetain tells the trigger that trims the log of a new Retain. It does so once, so that processes which disagree
// do not go on overruling each other.
func (s *storage) storeRetain(ctx context.Context) error {
	s.mu.Lock()
	done := s.storedRetain
	s.mu.Unlock()
	if done {
		return nil
	}
	var differs bool
	err := s.DB.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM gencache_catalog WHERE retain <> ?)`, s.Retain).Scan(&differs)
	if err == nil && differs {
		_, err = s.DB.ExecContext(ctx, `UPDATE gencache_catalog SET retain = ?`, s.Retain)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.storedRetain = err == nil
	return err
}

// Append implements [journal.Storage].
func (s *storage) Append(ctx context.Context, scopes []string) (touch.Position, error) {
	var st state
	err := sqlrun.RetryWhileBusy(ctx, Dialect{}, func() error {
		return Dialect{}.Exclusive(ctx, s.DB, func(q sqlrun.Querier) (err error) {
			if err := s.settle(ctx, q); err != nil {
				return err
			}
			if err := insertScopes(ctx, q, scopes...); err != nil {
				return err
			}
			st, err = s.readState(ctx, q)
			return err
		})
	})
	if err != nil {
		return touch.Position{}, err
	}
	s.remember(st) // the position has been given out, so it is a loss if the log goes back before it
	return st.head.Position, nil
}

func insertScopes(ctx context.Context, q sqlrun.Querier, scopes ...string) error {
	for batch := range slices.Chunk(scopes, 100) {
		statement, args := Dialect{}.Enqueue(nil, batch)
		if _, err := q.ExecContext(ctx, statement, args...); err != nil {
			return err
		}
	}
	return nil
}

func (s *storage) readState(ctx context.Context, q sqlrun.Querier) (state, error) {
	st, _, err := s.look(touch.Position{}, func(args ...any) (*sql.Rows, error) { return q.QueryContext(ctx, checkQuery(0), args...) })
	return st, err
}

func (s *storage) isSettled(st state) bool {
	return !s.wentBack(st) && st.storedVersion.Int64 == st.schemaVersion
}

// settle records a loss or a change of the schema, if there is one. It needs the write lock.
func (s *storage) settle(ctx context.Context, q sqlrun.Querier) error {
	st, err := s.readState(ctx, q)
	if err != nil || s.isSettled(st) {
		return err
	}
	change, err := compareSchema(ctx, q)
	if err != nil {
		return err
	}
	if change.verdict == lost || s.wentBack(st) {
		err = beginEpoch(ctx, q, st.head.Epoch != 0 || st.known.Epoch != 0 || st.storedVersion.Valid)
	} else {
		err = logVersions(ctx, q, change)
	}
	if err != nil {
		return err
	}
	if _, err := q.ExecContext(ctx, `DELETE FROM gencache_catalog`); err != nil {
		return err
	}
	_, err = q.ExecContext(ctx, `INSERT INTO gencache_catalog (rowid, retain, schema_version, definitions) VALUES (?, ?, ?, ?)`,
		unvacuumedRowID, s.Retain, change.to, change.definitions)
	return err
}

func beginEpoch(ctx context.Context, q sqlrun.Querier, afterLoss bool) error {
	err := sqlrun.ExecAll(ctx, q, []string{
		`DELETE FROM gencache_log`,
		`INSERT INTO gencache_log VALUES (0, ` + strconv.FormatUint(journal.NewEpoch(afterLoss), 10) + `, x'')`,
	})
	if err != nil || !afterLoss {
		return err
	}
	return insertScopes(ctx, q, touch.Everything)
}

// logVersions writes a row for each version of a change, because some process may have seen any of them unnumbered.
func logVersions(ctx context.Context, q sqlrun.Querier, change schemaChange) error {
	for version := change.from + 1; version <= change.to; version++ {
		scope := quietScope
		if version == change.to {
			scope = change.scope()
		}
		if _, err := q.ExecContext(ctx, `INSERT INTO gencache_log (nonce, scope) VALUES (?, ?)`, version, []byte(scope)); err != nil {
			return err
		}
	}
	return nil
}
