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

// Read implements [gencache.Log], for a program that follows the log itself. It first numbers the changes that have
// been committed. A change to a table is shown as the scope of all of its rows, such as "sql:entries/*".
//
// A store does not call Read, but makes checks. It can do so only if its Log is a *Log, or a struct that embeds one.
func (l *Log) Read(ctx context.Context, after gencache.Position, wait time.Duration) (gencache.Page, error) {
	return l.parts().Journal.Read(ctx, after, wait)
}

// Append implements [gencache.Log]. Concurrent calls share their statements.
func (l *Log) Append(ctx context.Context, scopes []gencache.Scope) (gencache.Position, error) {
	return l.parts().Journal.Append(ctx, names(scopes))
}

func names(scopes []gencache.Scope) []string {
	texts := make([]string, len(scopes))
	for i, scope := range scopes {
		texts[i] = string(scope)
	}
	return texts
}

// A Tx is an open transaction, such as a [*sql.Tx], a *sqlx.Tx, or GORM's Statement.ConnPool.
type Tx interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// TouchTx touches scopes when tx commits, and not if it rolls back. The transaction must be on the log's database.
// Like any other change, the touch holds from the next check: at once, or within [Options.Poll].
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
	return l.parts().Journal.Enqueue(ctx, tx.ExecContext, names(scopes))
}
