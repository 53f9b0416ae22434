package sqllog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/key"
)

// Read implements [gencache.Log]. It first numbers the changes that have been committed, so after
// [gencache.Store.Sync] every one of them holds.
func (l *Log) Read(ctx context.Context, after gencache.Position, wait time.Duration) (gencache.Page, error) {
	return l.parts().Journal.Read(ctx, after, wait)
}

// Append implements [gencache.Log].
func (l *Log) Append(ctx context.Context, scopes []gencache.Scope) (gencache.Position, error) {
	return l.parts().Journal.Append(ctx, scopes)
}

// A Tx is an open transaction, such as a [*sql.Tx], a *sqlx.Tx, or GORM's Statement.ConnPool.
type Tx interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// TouchTx touches scopes when tx commits, and not if it rolls back. The transaction must be on the log's database.
// Like any other change, the touch holds after [gencache.Store.Sync], or within about [Options.Poll].
func (l *Log) TouchTx(ctx context.Context, tx Tx, scopes ...gencache.Scope) error {
	if tx == nil || tx == (*sql.Tx)(nil) {
		return errors.New("sqllog: TouchTx needs a transaction, and got nil")
	}
	for _, scope := range scopes {
		if len(scope) > key.MaxIdentity {
			return fmt.Errorf("sqllog: %w: a scope has %d bytes, and the limit is %d",
				gencache.ErrInvalidKey, len(scope), key.MaxIdentity)
		}
	}
	return l.parts().Journal.Enqueue(ctx, tx.ExecContext, scopes)
}
