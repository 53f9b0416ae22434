package mysql

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/journal"
	"github.com/gencache/gencache/internal/sql/sqlrun"
	"github.com/gencache/gencache/internal/validity/touch"
)

// The outbox has no AUTO_INCREMENT column. An UPDATE whose trigger inserted into it would lock the counter until that
// statement ended, and hold up every other writer.
var tables = []string{
	`CREATE TABLE IF NOT EXISTS gencache_outbox (
	id BINARY(36) NOT NULL PRIMARY KEY,
	joined BOOLEAN NOT NULL,
	scopes MEDIUMBLOB NOT NULL
) ENGINE = InnoDB`,
	`CREATE TABLE IF NOT EXISTS gencache_log (
	id BIGINT NOT NULL PRIMARY KEY,
	epoch BIGINT NOT NULL,
	seq BIGINT NOT NULL,
	nonce BIGINT NOT NULL,
	size INT NOT NULL,
	scopes LONGBLOB NOT NULL,
	taken MEDIUMBLOB NOT NULL,
	UNIQUE (epoch, seq)
) ENGINE = InnoDB`,
	`CREATE TABLE IF NOT EXISTS gencache_state (
	id INT NOT NULL PRIMARY KEY,
	fingerprint MEDIUMBLOB NOT NULL
) ENGINE = InnoDB`,
	`CREATE TABLE IF NOT EXISTS gencache_checks (id INT NOT NULL PRIMARY KEY, checks BIGINT NOT NULL) ENGINE = InnoDB`,
	`CREATE TABLE IF NOT EXISTS gencache_version (version INT NOT NULL PRIMARY KEY) ENGINE = InnoDB`,
	`INSERT IGNORE INTO gencache_version VALUES (` + strconv.Itoa(catalog.FormatVersion) + `)`,
}

var tableNames = []string{"gencache_outbox", "gencache_state", "gencache_checks", "gencache_log", "gencache_version"}

// CreateLog implements [install.Dialect].
func (Dialect) CreateLog(*catalog.Catalog) []string { return slices.Clone(tables) }

// DropLog implements [install.Dialect].
func (Dialect) DropLog(*catalog.Catalog) []string {
	return []string{`DROP TABLE IF EXISTS ` + strings.Join(tableNames, ", ")}
}

// Enqueue implements [journal.Dialect].
func (Dialect) Enqueue(schema string, scopes []gencache.Scope) (string, []any) {
	args := make([]any, len(scopes))
	for i, scope := range scopes {
		args[i] = []byte(scope)
	}
	return `INSERT INTO ` + sqlrun.Qualify("`", schema, "gencache_outbox") + ` VALUES ` + strings.Repeat(`, (UUID(), FALSE, ?)`, len(scopes))[2:], args
}

// HeadQuery implements [journal.Dialect].
func (Dialect) HeadQuery(schema string) string {
	return `SELECT CONCAT(epoch, ' ', seq) FROM ` + sqlrun.Qualify("`", schema, "gencache_log") + ` ORDER BY id DESC LIMIT 1`
}

// A storage uses no transaction and no lock, so a process that freezes holds up no other.
//
// A batch takes the next id, so of two processes that build one on the same head, only one succeeds. It lists the rows
// of the outbox that it has taken. Its writer deletes those next, and whoever finds them still there does so before
// writing another batch. Every row is therefore numbered once, wherever a process dies.
type storage struct {
	journal.Batches
	busy chan struct{} // a lock that keeps this process's own calls from competing for a head
}

// NewStorage implements [journal.Dialect].
func (Dialect) NewStorage(db *sql.DB, _ int) journal.Storage {
	return &storage{journal.Batches{DB: db, Bind: bind}, make(chan struct{}, 1)}
}

// bind writes the integers into the text, which saves preparing a statement for each call.
func bind(query string, args ...int64) (string, []any) {
	for _, arg := range args {
		query = strings.Replace(query, "?", strconv.FormatInt(arg, 10), 1)
	}
	return query, nil
}

// head returns the last batch. Unless the outbox is empty, it also returns the rows that this batch has taken.
func (j *storage) head(ctx context.Context) (head journal.Mark, taken []byte, err error) {
	err = j.DB.QueryRowContext(ctx, `SELECT id, epoch, seq, nonce, IF(EXISTS (SELECT 1 FROM gencache_outbox), taken, NULL)
		FROM gencache_log ORDER BY id DESC LIMIT 1`).Scan(&head.ID, &head.Epoch, &head.Seq, &head.Nonce, &taken)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return head, taken, err
}

func (j *storage) Advance(ctx context.Context, scopes []gencache.Scope) (journal.Mark, bool, error) {
	first, taken, err := j.head(ctx)
	if err != nil || first.Epoch == 0 || taken == nil && len(scopes) == 0 {
		return first, first.Epoch == 0, err
	}
	select {
	case j.busy <- struct{}{}:
		defer func() { <-j.busy }()
	case <-ctx.Done():
		return journal.Mark{}, false, ctx.Err()
	}
	for head := first; ; {
		if next, written, err := j.number(ctx, head, taken, scopes); err != nil || written {
			return next, false, err
		}
		if head, taken, err = j.head(ctx); err != nil || head.Epoch == 0 {
			return head, true, err
		}
		// The writer of the second batch after the first read the outbox after this call began.
		if len(scopes) == 0 && (taken == nil || head.ID >= first.ID+2 && head.Seq > 1) {
			return head, false, nil
		}
	}
}

// number writes the batch that follows head, unless there is nothing to write or another process was faster.
func (j *storage) number(ctx context.Context, head journal.Mark, taken []byte, extra []gencache.Scope) (next journal.Mark, written bool, err error) {
	var ids []string
	var scopes []gencache.Scope
	if taken != nil {
		if ids, scopes, err = j.readOutbox(ctx, taken); err != nil {
			return journal.Mark{}, false, err
		}
	}
	if len(scopes)+len(extra) == 0 {
		return journal.Mark{}, false, nil
	}
	next = journal.Mark{Position: gencache.Position{Epoch: head.Epoch, Seq: head.Seq + uint64(len(scopes)+len(extra))}, ID: head.ID + 1, Nonce: rand.Int64()}
	if written, err = j.insert(ctx, head, next, append(journal.EncodeScopes(scopes), journal.EncodeScopes(extra)...), ids); err != nil || !written {
		return journal.Mark{}, false, err
	}
	if err = j.deleteRows(ctx, ids); err == nil && len(ids) > 4 { // the list would outweigh the scopes
		query, _ := bind(`UPDATE gencache_log SET taken = '[]' WHERE id = ? AND nonce = ?`, next.ID, next.Nonce)
		_, err = j.DB.ExecContext(ctx, query)
	}
	return next, true, err
}

// readOutbox returns the committed rows that have no number yet, and their scopes. It deletes those that have one.
func (j *storage) readOutbox(ctx context.Context, takenList []byte) (ids []string, scopes []gencache.Scope, err error) {
	var taken, numbered []string
	if err := json.Unmarshal(takenList, &taken); err != nil {
		return nil, nil, err
	}
	slices.Sort(taken)
	var id, joinedScopes string
	var joined bool
	seen := map[string]bool{}
	size := 0
	err = sqlrun.ForEachRow(ctx, j.DB, `SELECT id, joined, scopes FROM gencache_outbox LIMIT `+strconv.Itoa(len(taken)+journal.MaxBatchRows+1),
		nil, []any{&id, &joined, &joinedScopes}, func() error {
			if _, found := slices.BinarySearch(taken, id); found {
				numbered = append(numbered, id)
				return nil
			}
			ids = append(ids, id)
			list := []string{joinedScopes}
			if joined {
				list = strings.Split(joinedScopes, "\x00")
			}
			for _, scope := range list {
				if !seen[scope] && size <= journal.MaxBatchBytes {
					seen[scope] = true
					size += 4 + len(scope)
					scopes = append(scopes, gencache.Scope(scope))
				}
			}
			return nil
		})
	if err != nil {
		return nil, nil, err
	}
	if len(ids) > journal.MaxBatchRows || size > journal.MaxBatchBytes {
		scopes = []gencache.Scope{touch.Reset}
	}
	return ids, scopes, j.deleteRows(ctx, numbered)
}

// insert writes the batch next if head is still the last.
func (j *storage) insert(ctx context.Context, head, next journal.Mark, encoded []byte, ids []string) (bool, error) {
	// A process that was frozen for long must not fill the place of a batch that has been trimmed since.
	condition := `EXISTS (SELECT 1 FROM gencache_log WHERE id = ? AND nonce = ?)`
	if head.Epoch == 0 {
		condition = `? = ?`
	}
	query, _ := bind(`INSERT INTO gencache_log SELECT ?, ?, ?, ?, ?, {scopes}, {taken} FROM DUAL WHERE `+condition,
		next.ID, int64(next.Epoch), int64(next.Seq), next.Nonce, int64(len(encoded)), head.ID, head.Nonce)
	n, err := sqlrun.Affected(j.DB.ExecContext(ctx, sqlrun.Fill(query, "scopes", hexLiteral(encoded), "taken", hexLiteral([]byte(sqlrun.JSONList(ids))))))
	if sqlrun.Mentions(err, "Error 1062", "Error 1213") { // a duplicate key, or a deadlock over one
		return false, nil
	}
	return n > 0, err
}

// deleteRows finds each row by its key. With a plain IN list the server may scan the outbox instead, and then waits for
// every open transaction that has written to it.
func (j *storage) deleteRows(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	statement := `DELETE o FROM JSON_TABLE(CONVERT(` + hexLiteral([]byte(sqlrun.JSONList(ids))) + ` USING utf8mb4), '$[*]' COLUMNS (id CHAR(36) PATH '$')) j
		STRAIGHT_JOIN gencache_outbox o FORCE INDEX (PRIMARY) ON o.id = CAST(j.id AS BINARY(36))`
	return sqlrun.RetryWhileBusy(ctx, Dialect{}, func() error {
		_, err := j.DB.ExecContext(ctx, statement)
		return err
	})
}

// restoreWait is how long a table that has become empty is left so. A restore creates each table just before it fills
// it, and a row that was written in between would end the whole restore with a duplicate key.
const restoreWait = 500 * time.Millisecond

// staysEmpty reports whether a table has no row until a deadline. It looks at least once.
func (j *storage) staysEmpty(ctx context.Context, table string, deadline time.Time) (empty bool, err error) {
	for {
		err := j.DB.QueryRowContext(ctx, `SELECT NOT EXISTS (SELECT 1 FROM `+table+`)`).Scan(&empty)
		if err != nil || !empty || time.Now().After(deadline) {
			return empty, err
		}
		if err := sqlrun.Sleep(ctx, restoreWait/50); err != nil {
			return false, err
		}
	}
}

// addMissingRows gives their row to the tables that have just one.
func (j *storage) addMissingRows(ctx context.Context, deadline time.Time) error {
	for table, row := range map[string]string{"gencache_state": `(1, '{}')`, "gencache_checks": `(1, 0)`} {
		empty, err := j.staysEmpty(ctx, table, deadline)
		if empty {
			_, err = j.DB.ExecContext(ctx, `INSERT IGNORE INTO `+table+` VALUES `+row)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (j *storage) Restart(ctx context.Context, old, epoch uint64, scopes []gencache.Scope) error {
	var deadline time.Time // a new log is not waited for
	if journal.FollowsLoss(epoch) {
		deadline = time.Now().Add(restoreWait)
	}
	if old == 0 {
		if empty, err := j.staysEmpty(ctx, "gencache_log", deadline); !empty {
			return err
		}
	}
	if err := j.addMissingRows(ctx, deadline); err != nil {
		return err
	}
	for {
		head, _, err := j.head(ctx)
		if err != nil || head.Epoch != old {
			return err
		}
		next := journal.Mark{Position: gencache.Position{Epoch: epoch, Seq: uint64(len(scopes))}, ID: head.ID + 1, Nonce: rand.Int64()}
		if written, err := j.insert(ctx, head, next, journal.EncodeScopes(scopes), nil); err != nil || written {
			return err
		}
	}
}

func (j *storage) CountChecks(ctx context.Context) (n int64, err error) {
	err = j.DB.QueryRowContext(ctx, `SELECT COALESCE(MAX(checks), 0) FROM gencache_checks`).Scan(&n)
	return n, err
}

func (j *storage) AddCheck(ctx context.Context) error {
	_, err := j.DB.ExecContext(ctx, `UPDATE gencache_checks SET checks = checks + 1 WHERE id = 1`)
	return err
}

func (j *storage) StoredFingerprint(ctx context.Context) (text string, epoch uint64, err error) {
	err = j.DB.QueryRowContext(ctx, `SELECT COALESCE((SELECT fingerprint FROM gencache_state), ''),
		COALESCE((SELECT epoch FROM gencache_log ORDER BY id DESC LIMIT 1), 0)`).Scan(&text, &epoch)
	return text, epoch, err
}

func (j *storage) StoreFingerprint(ctx context.Context, old, text string) (bool, error) {
	n, err := sqlrun.Affected(j.DB.ExecContext(ctx,
		`UPDATE gencache_state SET fingerprint = `+hexLiteral([]byte(text))+` WHERE fingerprint = `+hexLiteral([]byte(old))))
	return n > 0, err
}

func (j *storage) Trim(ctx context.Context, head gencache.Position, retain int) (bool, error) {
	return j.TrimLog(ctx, j.DB, head, retain, "TRUE")
}

// Sweep has nothing to do, because a backlog stays pending here until it is deleted.
func (*storage) Sweep(context.Context) error { return nil }
