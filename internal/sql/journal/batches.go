package journal

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/sql/sqlrun"
	"github.com/gencache/gencache/internal/validity/touch"
)

// On a server, transactions commit out of order, so a trigger cannot number its touches. It writes them to
// the table gencache_outbox, and whichever process reads next moves all that has been committed into one row of
// gencache_log: a batch.

const (
	// One step moves this many rows of the outbox at most, so that it ends well within the timeout of a read. A
	// larger backlog is numbered as the one scope touch.Reset, which outdates whatever it could have named.
	MaxBatchRows = 10_000
	// MaxBatchBytes keeps a batch within MariaDB's default packet of 16 MiB, even if the driver escapes every byte.
	MaxBatchBytes = 3 << 20
	// maxTrimRows bounds one step of trimming.
	maxTrimRows = 5000
)

// Batches has the queries on gencache_log that all servers share.
type Batches struct {
	DB *sql.DB
	// Bind adapts a query with ? placeholders for integers.
	Bind func(query string, args ...int64) (string, []any)
}

// StoreOptions has nothing to do, because the triggers do not trim.
func (Batches) StoreOptions(context.Context) error { return nil }

// NonceAt implements [Storage].
func (b Batches) NonceAt(ctx context.Context, id int64) (nonce int64, err error) {
	query, args := b.Bind(`SELECT nonce FROM gencache_log WHERE id <= ? ORDER BY id DESC LIMIT 1`, id)
	err = b.DB.QueryRowContext(ctx, query, args...).Scan(&nonce)
	return nonce, err
}

// Read implements [Storage].
func (b Batches) Read(ctx context.Context, after uint64, head gencache.Position) (from uint64, scopes []gencache.Scope, err error) {
	last, err := b.endOfPage(ctx, after, head)
	if err != nil {
		return 0, nil, err
	}
	query, args := b.Bind(`SELECT seq, scopes FROM gencache_log WHERE epoch = ? AND seq > ? AND seq <= ? ORDER BY seq`,
		int64(head.Epoch), int64(after), int64(last))
	var seq uint64
	var encoded []byte
	err = sqlrun.ForEachRow(ctx, b.DB, query, args, []any{&seq, &encoded}, func() error {
		batch, err := decodeScopes(encoded)
		if err != nil {
			return err
		}
		before := seq - uint64(len(batch))
		if len(scopes) == 0 {
			from = max(after, before)
			batch = batch[from-before:]
		} else if before != from+uint64(len(scopes)) {
			return sqlrun.ErrStop // somebody deleted rows; the next read reports the gap
		}
		scopes = append(scopes, batch...)
		return nil
	})
	return from, scopes, err
}

// endOfPage returns the last number to read, so that a page is bounded in bytes before it is sent.
func (b Batches) endOfPage(ctx context.Context, after uint64, head gencache.Position) (last uint64, err error) {
	if head.Seq-after <= 200 {
		return head.Seq, nil
	}
	query, args := b.Bind(`SELECT seq, size FROM gencache_log WHERE epoch = ? AND seq > ? AND seq <= ? ORDER BY seq LIMIT 5000`,
		int64(head.Epoch), int64(after), int64(head.Seq))
	var size, total int
	err = sqlrun.ForEachRow(ctx, b.DB, query, args, []any{&last, &size}, func() error {
		if total += size; total > PageBytes {
			return sqlrun.ErrStop
		}
		return nil
	})
	return last, err
}

// TrimLog deletes some of the batches of earlier epochs, and of those before the last retain touches. It reports
// whether more are left to delete. The condition is always true, and is there for its side effect.
func (b Batches) TrimLog(ctx context.Context, q sqlrun.Querier, head gencache.Position, retain int, condition string) (more bool, err error) {
	query, args := b.Bind(`SELECT coalesce((SELECT min(id) FROM gencache_log), 0),
		coalesce((SELECT id FROM gencache_log WHERE epoch = ? AND seq > ? ORDER BY seq LIMIT 1), 0)`,
		int64(head.Epoch), int64(head.Seq)-int64(retain))
	var oldest, keep int64
	if err := q.QueryRowContext(ctx, query, args...).Scan(&oldest, &keep); err != nil || oldest >= keep {
		return false, err
	}
	end := min(keep, oldest+maxTrimRows)
	query, args = b.Bind(`DELETE FROM gencache_log WHERE id >= ? AND id < ? AND `+condition, oldest, end)
	_, err = q.ExecContext(ctx, query, args...)
	return end < keep, err
}

// EncodeScopes writes each scope after its length in four bytes. Scopes that are too large for one batch keep their
// numbers, and are replaced by one that outdates everything.
func EncodeScopes(scopes []gencache.Scope) []byte {
	encoded := []byte{}
	for _, scope := range scopes {
		encoded = append(binary.BigEndian.AppendUint32(encoded, uint32(len(scope))), scope...)
	}
	if len(encoded) > MaxBatchBytes {
		return append(make([]byte, 4*(len(scopes)-1)), EncodeScopes([]gencache.Scope{touch.Everything})...)
	}
	return encoded
}

func decodeScopes(encoded []byte) (scopes []gencache.Scope, err error) {
	for len(encoded) > 0 {
		if len(encoded) < 4 || uint64(binary.BigEndian.Uint32(encoded)) > uint64(len(encoded)-4) {
			return nil, errors.New("a row of gencache_log is damaged; delete all of its rows to begin a new epoch")
		}
		end := 4 + binary.BigEndian.Uint32(encoded)
		scopes = append(scopes, gencache.Scope(encoded[4:end]))
		encoded = encoded[end:]
	}
	return scopes, nil
}
