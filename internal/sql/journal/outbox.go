package journal

import (
	"context"
	"database/sql"

	"github.com/gencache/gencache/internal/validity/touch"
)

// An Outbox is the log's tables on a server. There transactions commit out of order, so a trigger cannot number its
// change. It writes to the table gencache_outbox, and any process later moves all that has been committed into one row
// of gencache_log: a batch.
//
// No method may hold a lock from one statement to the next, because a process can freeze between them.
type Outbox interface {
	// Look is one statement, which writes nothing, takes no lock and sees the database at one moment.
	Look(ctx context.Context, q Question) (Answer, error)

	// Number moves the changes that were committed before the call into a batch, and ends that batch with extra, which
	// is count lines. It returns the batch, or the head if there was nothing to write.
	//
	// A change must keep the line that Look gave it. More than MaxBatchRows changes or MaxBatchBytes are written as
	// Lines(touch.Reset) instead. If changes may have been lost, as for [Answer.Lost], it writes nothing and says so.
	Number(ctx context.Context, extra string, count int) (head Mark, lost bool, err error)

	// Restart begins an epoch with a batch of count lines, unless the current epoch is no longer old. That is zero for
	// a log without rows. Afterwards a stored fingerprint exists, if only as "{}".
	Restart(ctx context.Context, old, epoch uint64, lines string, count int) error

	// Trim deletes a bounded part of what is no longer needed: the batches of earlier epochs, those before the last
	// retain records, and rows of the outbox that will never be numbered. It keeps the head. It reports whether more is
	// left to delete.
	Trim(ctx context.Context, head touch.Position, retain int) (more bool, err error)

	// Fingerprint is one statement, which takes no lock. It looks at the same schemas as [catalog.Dialect.ReadCatalog].
	Fingerprint(ctx context.Context, schemas []string) (Fingerprint, error)
	// StoredFingerprint returns the text that all processes share, and the current epoch. The text is empty if its row
	// is gone.
	StoredFingerprint(ctx context.Context) (text string, epoch uint64, err error)
	// StoreFingerprint replaces that text if it is still old.
	StoreFingerprint(ctx context.Context, old, text string) (stored bool, err error)
}

const (
	// MaxBatchRows is how many rows of the outbox one statement reads or moves, so that it ends well within its timeout.
	MaxBatchRows = 10_000
	// MaxBatchBytes keeps a statement within a packet of 16 MiB, even if it has both parts of a batch in hexadecimal.
	MaxBatchBytes = 3 << 20
	// MaxTrimRows bounds one step of trimming.
	MaxTrimRows = 5000
)

// A Mark identifies a batch. It is zero if the log has none.
type Mark struct {
	touch.Position       // of its last line
	ID             int64 // grows with each batch, from one epoch to the next too
	Nonce          int64 // tells the batch from one that took its place after a restore
}

// A Question is what a process knows when it looks at the log.
type Question struct {
	After   touch.Position
	KnownID int64  // the last batch that the process has seen, or zero
	Cursor  string // that of an earlier answer that reached After, or empty
}

// An Answer is what a look has found.
type Answer struct {
	Head Mark
	// Lost says that changes may have been lost, as in a crash, a failover or a restore, or that the log has no batch.
	// The fields below then mean nothing. The caller itself notices a head that went back, and a changed nonce.
	Lost bool
	// KnownNonce is the nonce of the batch Question.KnownID, and null if there is no such batch.
	KnownNonce sql.NullInt64

	// Batches has, in order, those of the head's epoch that end after Question.After. If that is in another epoch, it
	// starts with the oldest. It may stop soon after PageRecords or PageBytes, and the fields below then mean nothing.
	Batches []Batch

	// Unnumbered has the lines of the committed changes that are in no batch. It may leave out those that the cursor has
	// seen, and may have repeats.
	Unnumbered string
	Incomplete bool // they were more than MaxBatchRows or MaxBatchBytes
	Cursor     string
}

// A Batch is a row of gencache_log.
type Batch struct {
	Seq   uint64 // the number of its last line
	Lines string // each ends with a newline
}
