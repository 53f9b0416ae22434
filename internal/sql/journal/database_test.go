package journal

import (
	"cmp"
	"context"
	"database/sql"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqlrun"
	"github.com/gencache/gencache/internal/validity/touch"
)

// A database is a server in memory. It is the dialect and the outbox of each journal on it.
type database struct {
	Dialect // nil; the journal needs no other methods than those below

	mu sync.Mutex
	contents
	fingerprint Fingerprint
	statements  int
	delay       time.Duration // of each call of Number
}

// contents is what a backup holds.
type contents struct {
	log    []row
	outbox string
	stored string
}

type row struct {
	Mark
	lines string
}

func (d *database) journal() *Journal { return New(d, &catalog.Source{Dialect: d}, 0, 1000) }

// statement counts one, and holds the lock until the result is called.
func (d *database) statement() (end func()) {
	d.mu.Lock()
	d.statements++
	return d.mu.Unlock
}

func (d *database) head() Mark {
	if len(d.log) == 0 {
		return Mark{}
	}
	return d.log[len(d.log)-1].Mark
}

func (d *database) addBatch(after touch.Position, lines string) {
	after.Seq += uint64(strings.Count(lines, "\n"))
	d.log = append(slices.Clip(d.log), row{Mark{after, d.head().ID + 1, rand.Int64()}, lines})
}

func (d *database) NewStorage(env Env) Storage                            { return NewServer(env, d) }
func (*database) Traits() catalog.Traits                                  { return catalog.Traits{} }
func (*database) Classify(error) sqlrun.Cause                             { return sqlrun.Other }
func (*database) CheckServer(context.Context, sqlrun.Querier) error       { return nil }
func (*database) Trim(context.Context, touch.Position, int) (bool, error) { return false, nil }

func (*database) ReadVersion(context.Context, sqlrun.Querier) (int, error) {
	return catalog.FormatVersion, nil
}

func (*database) ReadCatalog(context.Context, sqlrun.Querier, []string) (*catalog.Catalog, error) {
	return catalog.New(), nil
}

func (d *database) Look(_ context.Context, q Question) (Answer, error) {
	defer d.statement()()
	a := Answer{Head: d.head(), Unnumbered: d.outbox}
	for _, r := range d.log {
		if r.ID == q.KnownID {
			a.KnownNonce = sql.NullInt64{Int64: r.Nonce, Valid: true}
		}
		if r.Epoch == a.Head.Epoch && (r.Epoch != q.After.Epoch || r.Seq > q.After.Seq) {
			a.Batches = append(a.Batches, Batch{r.Seq, r.lines})
		}
	}
	return a, nil
}

func (d *database) Number(ctx context.Context, extra string, _ int) (Mark, bool, error) {
	if err := sqlrun.Sleep(ctx, d.delay); err != nil {
		return Mark{}, false, err
	}
	defer d.statement()()
	if len(d.log) > 0 && d.outbox+extra != "" {
		d.addBatch(d.head().Position, d.outbox+extra)
		d.outbox = ""
	}
	return d.head(), len(d.log) == 0, nil
}

func (d *database) Restart(_ context.Context, old, epoch uint64, lines string, _ int) error {
	defer d.statement()()
	if d.head().Epoch == old {
		d.addBatch(touch.Position{Epoch: epoch}, lines)
		d.stored = cmp.Or(d.stored, "{}")
	}
	return nil
}

func (d *database) Fingerprint(context.Context, []string) (Fingerprint, error) {
	defer d.statement()()
	return d.fingerprint, nil
}

func (d *database) StoredFingerprint(context.Context) (string, uint64, error) {
	defer d.statement()()
	return d.stored, d.head().Epoch, nil
}

func (d *database) StoreFingerprint(_ context.Context, old, text string) (bool, error) {
	defer d.statement()()
	if d.stored != old {
		return false, nil
	}
	d.stored = text
	return true, nil
}
