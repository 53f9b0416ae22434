package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/journal"
	"github.com/gencache/gencache/internal/sql/sqlrun"
)

// An outbox implements [journal.Outbox]. It uses no transaction and no lock in the database, so a process that freezes
// holds up no other.
type outbox struct {
	db        *sql.DB
	catalogs  *catalog.Source
	numbering sqlrun.Mutex // keeps this process's own calls from competing for a head

	look        atomic.Pointer[sql.Stmt] // the usual statement of Look, once it is prepared
	lastReading atomic.Pointer[reading]  // of the fingerprint
	isSlow      atomic.Bool              // a look had to pass many rows that it could not see

	mu         sync.Mutex
	server     server    // as it was last seen
	emptySince time.Time // when Restart found the log empty; zero if it did not
}

// storage adds one duty to [journal.NewServer]: it narrows the [window] while there is nothing to number.
type storage struct {
	journal.Storage
	outbox *outbox
}

// NewStorage implements [journal.Dialect].
func (Dialect) NewStorage(env journal.Env) journal.Storage {
	o := &outbox{db: env.DB, catalogs: env.Catalogs, numbering: sqlrun.NewMutex()}
	return storage{journal.NewServer(env, o), o}
}

// Compare implements [journal.Storage]. It is the only call that a store makes regularly and that may write.
func (s storage) Compare(ctx context.Context) (changed bool, err error) {
	changed, err = s.Storage.Compare(ctx)
	if err == nil && s.outbox.isSlow.Swap(false) {
		// A lock on the log's tables must not fail the comparison. The next slow look asks again.
		ctx, cancel := context.WithTimeout(ctx, 250*time.Millisecond)
		defer cancel()
		_ = s.Number(ctx)
	}
	return changed, err
}

// A batch is a row of gencache_log, without its changes. The row also has first_taken, the id of the first of the
// outbox's rows that it has numbered. While that row exists, so do the others.
type batch struct {
	journal.Mark
	server     string // the [serverIdentity] during its epoch
	unnumbered window // where the outbox can have rows that are in no batch up to this one
	counter    uint64 // the server's counter when the row was read
}

// batchColumns gives a batch as one text, because each column of a result costs a check time.
const batchColumns = `CONCAT_WS(' ', id, epoch, seq, nonce, server, UUID_SHORT(), unnumbered)`

// hasLeftovers is the condition that a batch's rows have not been deleted from the outbox yet.
const hasLeftovers = `EXISTS (SELECT 1 FROM gencache_outbox o WHERE o.id = first_taken)`

func parseBatch(text string) (b batch, err error) {
	fields := strings.NewReader(text)
	if _, err := fmt.Fscan(fields, &b.ID, &b.Epoch, &b.Seq, &b.Nonce, &b.server, &b.counter); err != nil {
		return batch{}, errors.New("a row of gencache_log is damaged; delete all of its rows to begin a new epoch")
	}
	b.unnumbered = parseWindow(text[len(text)-fields.Len():])
	return b, nil
}

// head returns the last batch, which is zero if there is none. It also returns that batch's lines if they have leftovers.
func (o *outbox) head(ctx context.Context) (head batch, leftovers string, err error) {
	var text string
	var lines sql.NullString
	err = o.db.QueryRowContext(ctx, `SELECT `+batchColumns+`, IF(`+hasLeftovers+`, changes, NULL)
		FROM gencache_log WHERE id = (SELECT MAX(id) FROM gencache_log)`).Scan(&text, &lines)
	if errors.Is(err, sql.ErrNoRows) {
		return batch{}, "", nil
	}
	if err != nil {
		return batch{}, "", err
	}
	head, err = parseBatch(text)
	return head, lines.String, err
}

// changeColumns gives a row of the outbox as the two arguments of [changeLine].
const changeColumns = `CONCAT(id, joined), scopes`

// changeLine returns the line of a row of the outbox. See [createOutbox] for the kinds of rows.
func changeLine(idAndJoined, scopes string) string {
	id, joined := idAndJoined[:idLength], idAndJoined[idLength:] != "0"
	switch {
	case !joined:
		return id + " " + journal.ScopeRecord(scopes) + "\n"
	case strings.HasPrefix(id, idPrefix):
		return id + " " + scopes + "\n"
	}
	// No value depends on a trigger of version 1, so its first scope is enough to give the row a number.
	table, _, _ := strings.Cut(scopes, "\x00")
	return id + " " + journal.ScopeRecord(table) + "\n"
}

// idsOf returns the ids of the outbox's rows that lines were made from.
func idsOf(lines string) (ids []string) {
	for line := range strings.Lines(lines) {
		if strings.IndexByte(line, ' ') == idLength {
			ids = append(ids, line[:idLength])
		}
	}
	return ids
}

// serverIdentity changes when the server restarts or another takes its place. Either can lose commits.
const serverIdentity = `LEFT(SHA2(CONCAT_WS('/', @@server_id, @@hostname, @@port, UNIX_TIMESTAMP() -
	(SELECT CAST(variable_value AS SIGNED) FROM /*!80000 performance_schema */ /*M! information_schema */ .global_status
	WHERE variable_name = 'Uptime')), 256), 16)`

// A server is one run of one server.
type server struct {
	identity  string
	isCluster bool
	counter   uint64 // a recent value of UUID_SHORT
}

// maxCounterStep is how far the counter may move before the server is asked who it is. A server starts its counter at
// 2^24 times its clock's seconds, and its server_id is in the highest bits, so a restart or a failover moves it further.
const maxCounterStep = 1 << 20

// isLost reports whether the log is empty, or was last written on another server or before a restart. It makes a
// query only if the counter has jumped, or if the answer is yes.
func (o *outbox) isLost(ctx context.Context, head batch) (bool, error) {
	if head.Epoch == 0 {
		return true, nil
	}
	o.mu.Lock()
	last := o.server
	isSame := last.identity == head.server && max(last.counter, head.counter)-min(last.counter, head.counter) < maxCounterStep
	if isSame {
		o.server.counter = head.counter
	}
	o.emptySince = time.Time{}
	o.mu.Unlock()
	if isSame {
		return false, nil
	}
	now, err := o.identify(ctx)
	return now.identity != head.server, err
}

// identify asks the server who it is.
func (o *outbox) identify(ctx context.Context) (s server, err error) {
	if s.isCluster, err = isCluster(ctx, o.db); err != nil {
		return server{}, err
	}
	if err := o.db.QueryRowContext(ctx, `SELECT `+serverIdentity+`, UUID_SHORT()`).Scan(&s.identity, &s.counter); err != nil {
		return server{}, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.server = s
	return s, nil
}

func (o *outbox) knownServer() server {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.server
}

// StoredFingerprint implements [journal.Outbox].
func (o *outbox) StoredFingerprint(ctx context.Context) (text string, epoch uint64, err error) {
	var stored sql.NullString
	err = o.db.QueryRowContext(ctx, `SELECT (SELECT fingerprint FROM gencache_state ORDER BY id LIMIT 1),
		COALESCE((SELECT epoch FROM gencache_log ORDER BY id DESC LIMIT 1), 0)`).Scan(&stored, &epoch)
	return stored.String, epoch, err
}

// StoreFingerprint implements [journal.Outbox].
func (o *outbox) StoreFingerprint(ctx context.Context, old, text string) (stored bool, err error) {
	n, err := sqlrun.Affected(o.db.ExecContext(ctx,
		`UPDATE gencache_state SET fingerprint = `+bytesLiteral(text)+` WHERE id > 0 AND fingerprint = `+bytesLiteral(old)))
	return n > 0, err
}
