package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gencache/gencache/internal/sql/journal"
	"github.com/gencache/gencache/internal/sql/sqlrun"
)

// A cursor is where a look starts.
type cursor struct {
	from       int64  // the id of a batch; the reader has all before it
	read       int64  // the id of the last batch that the reader has whole
	seq        uint64 // the reader's position
	unnumbered window
	// witness is a change that the reader has seen unnumbered, or a dash. If it is neither in the outbox nor in a later
	// batch, a restore has taken it back.
	witness string
	// isTidy says that the window has no leftovers of the batch from.
	isTidy bool

	headID int64 // if not zero, the reader may be far behind the head, which is this batch or a later one
}

const noWitness = "-"

// String returns the cursor of a reader that has reached the head.
func (c cursor) String() string {
	return fmt.Sprint(c.from, " ", c.seq, " ", c.witness, " ", c.isTidy, " ", c.unnumbered)
}

func parseCursor(text string) (c cursor, ok bool) {
	fields := strings.NewReader(text)
	if _, err := fmt.Fscan(fields, &c.from, &c.seq, &c.witness, &c.isTidy); err != nil {
		return cursor{}, false
	}
	c.read = c.from
	c.unnumbered = parseWindow(text[len(text)-fields.Len():])
	return c, true
}

// maxPageBatches is how many batches one look reads.
const maxPageBatches = 2000

// Look implements [journal.Outbox]. A reader without a cursor, or one that is far behind, needs a second statement.
func (o *outbox) Look(ctx context.Context, q journal.Question) (journal.Answer, error) {
	c, ok := parseCursor(q.Cursor)
	for {
		if !ok {
			var err error
			if c, err = o.locate(ctx, q); err != nil || c.from == 0 {
				return journal.Answer{Lost: true}, err
			}
		}
		began := time.Now()
		p, err := o.readPage(ctx, c, q.KnownID)
		if err != nil {
			return journal.Answer{}, err
		}
		if ok = p.reachesHead(c); !ok {
			continue
		}
		head := p.batches[len(p.batches)-1].batch
		if time.Since(began) > 2*time.Millisecond && head.unnumbered.lag(head.counter) > longLag && !o.knownServer().isCluster {
			o.isSlow.Store(true)
		}
		lost, err := o.isLost(ctx, head)
		switch {
		case err != nil, lost:
			return journal.Answer{Head: head.Mark, Lost: true}, err
		case c.unnumbered.covers(head.unnumbered):
			return p.answer(c, q), nil
		}
		c.unnumbered = head.unnumbered
		c.isTidy = false
	}
}

// locate returns the cursor for a reader that has none. It is zero if the log is empty.
func (o *outbox) locate(ctx context.Context, q journal.Question) (c cursor, err error) {
	query := sqlrun.Fill(`SELECT id, unnumbered, IF(epoch = {epoch}, {seq}, 0), (SELECT next.id FROM gencache_log next
			WHERE next.epoch = (SELECT epoch FROM gencache_log ORDER BY id DESC LIMIT 1)
			AND next.seq > IF((SELECT epoch FROM gencache_log ORDER BY id DESC LIMIT 1) = {epoch}, {seq}, 0) ORDER BY next.seq LIMIT 1)
		FROM gencache_log WHERE id = (SELECT MAX(id) FROM gencache_log)`,
		"epoch", strconv.FormatUint(q.After.Epoch, 10), "seq", strconv.FormatUint(q.After.Seq, 10))
	var unnumbered string
	var next sql.NullInt64
	err = sqlrun.ForEachRow(ctx, o.db, query, nil, []any{&c.headID, &unnumbered, &c.seq, &next}, func() error {
		c.witness = noWitness
		c.unnumbered = parseWindow(unnumbered)
		c.from = c.headID
		c.read = c.headID
		if next.Valid {
			c.from = next.Int64
			c.read = next.Int64 - 1
		}
		return nil
	})
	return c, err
}

// lookQuery reads batches and the outbox. A batch's lines are left out if the reader has them or the page is full,
// unless they are needed to recognise the batch's leftovers.
const lookQuery = `(SELECT ` + batchColumns + `, IF(id = {next} OR id > {read} AND seq <= {last} OR {hasLeftovers}, changes, NULL), TRUE
	FROM gencache_log WHERE {batches} ORDER BY id LIMIT {maxBatches})
UNION ALL (SELECT ` + changeColumns + `, FALSE FROM gencache_outbox WHERE id >= {start} ORDER BY id LIMIT {maxRows})`

// fillLookQuery fills lookQuery in. It reads enough rows to find too many unnumbered ones beside a batch's leftovers.
func fillLookQuery(namesAndValues ...string) string {
	return sqlrun.Fill(lookQuery, append(namesAndValues,
		"maxBatches", strconv.Itoa(maxPageBatches+1), "maxRows", strconv.Itoa(2*journal.MaxBatchRows+1))...)
}

// query runs lookQuery.
func (o *outbox) query(ctx context.Context, c cursor, knownID int64) (*sql.Rows, error) {
	last := int64(c.seq) + journal.PageRecords
	if isUsual := c.isTidy && len(c.unnumbered.open) == 0 && knownID >= c.from; isUsual {
		if statement := o.prepared(ctx); statement != nil {
			return statement.QueryContext(ctx, c.read+1, c.read, last, c.from, firstID(c.unnumbered.floor))
		}
	}
	batches := fmt.Sprintf(`id >= %d OR id = %d`, c.from, knownID)
	if c.headID != 0 {
		batches = fmt.Sprintf(`id BETWEEN %d AND %d OR id >= %d OR id = %d`, c.from, c.from+maxPageBatches/2, c.headID, knownID)
	}
	return o.db.QueryContext(ctx, fillLookQuery("next", fmt.Sprint(c.read+1), "read", fmt.Sprint(c.read), "last", fmt.Sprint(last),
		"hasLeftovers", hasLeftovers, "batches", batches, "start", c.unnumbered.start()))
}

// prepared returns the usual form of lookQuery, or nil if it cannot be prepared now. Parsing would be a third of a look.
func (o *outbox) prepared(ctx context.Context) *sql.Stmt {
	if statement := o.look.Load(); statement != nil {
		return statement
	}
	statement, err := o.db.PrepareContext(ctx, fillLookQuery("next", "?", "read", "?", "last", "?",
		"hasLeftovers", "FALSE", "batches", "id >= ?", "start", "CAST(? AS BINARY)"))
	if err != nil {
		return nil // the plain query gives the error, if it concerns the tables
	}
	if !o.look.CompareAndSwap(nil, statement) {
		_ = statement.Close() // nobody has used it
	}
	return o.look.Load()
}

// A page is the result of lookQuery.
type page struct {
	batches    []batchWithLines // in order
	unnumbered []string         // lines
}

type batchWithLines struct {
	batch
	lines sql.NullString
}

func (o *outbox) readPage(ctx context.Context, c cursor, knownID int64) (p page, err error) {
	rows, err := o.query(ctx, c, knownID)
	if err != nil {
		return page{}, err
	}
	defer rows.Close()
	var first string
	var second sql.NullString
	var isBatch bool
	for rows.Next() {
		if err := rows.Scan(&first, &second, &isBatch); err != nil {
			return page{}, err
		}
		if !isBatch {
			p.unnumbered = append(p.unnumbered, changeLine(first, second.String))
			continue
		}
		b, err := parseBatch(first)
		if err != nil {
			return page{}, err
		}
		p.batches = append(p.batches, batchWithLines{b, second})
	}
	slices.SortFunc(p.batches, func(a, b batchWithLines) int { return int(a.ID - b.ID) })
	return p, rows.Err()
}

// reachesHead reports whether the page starts where the cursor does, and its last batch is the head. Only a located
// cursor is expected to meet a gap.
func (p page) reachesHead(c cursor) bool {
	first := slices.IndexFunc(p.batches, func(b batchWithLines) bool { return b.ID == c.from })
	if first < 0 || len(p.batches) > maxPageBatches {
		return false
	}
	last := p.batches[len(p.batches)-1].ID
	if c.headID != 0 {
		return last >= c.headID
	}
	return last-c.from == int64(len(p.batches)-1-first)
}

// answer returns what the page means for the reader.
func (p page) answer(c cursor, q journal.Question) journal.Answer {
	head := p.batches[len(p.batches)-1]
	a := journal.Answer{Head: head.Mark}
	read, size := c.read, 0
	hasWitness := c.witness == noWitness || q.After.Epoch != head.Epoch
	for _, b := range p.batches {
		if b.ID == q.KnownID {
			a.KnownNonce = sql.NullInt64{Int64: b.Nonce, Valid: true}
		}
		isNext := b.ID == read+1 && b.lines.Valid && size < journal.PageBytes
		if !isNext {
			continue
		}
		read = b.ID
		if b.Epoch == head.Epoch {
			a.Batches = append(a.Batches, journal.Batch{Seq: b.Seq, Lines: b.lines.String})
			size += len(b.lines.String)
			hasWitness = hasWitness || strings.Contains(b.lines.String, c.witness)
		}
	}
	if read < head.ID {
		return a
	}

	found := len(p.unnumbered)
	lines := p.withoutLeftovers(head.lines.String)
	a.Unnumbered = strings.Join(lines, "")
	if len(lines) > journal.MaxBatchRows || len(a.Unnumbered) > journal.MaxBatchBytes {
		a.Unnumbered = ""
		a.Incomplete = true
		return a
	}
	a.Lost = !hasWitness && !strings.Contains(a.Unnumbered, c.witness)
	next := cursor{from: head.ID, seq: head.Seq, unnumbered: head.unnumbered, witness: noWitness, isTidy: len(lines) == found}
	if len(lines) > 0 {
		next.witness = lines[0][:idLength]
	}
	a.Cursor = next.String()
	return a
}

// withoutLeftovers returns the unnumbered lines that are not among those of a batch.
func (p page) withoutLeftovers(batchLines string) []string {
	if len(p.unnumbered) == 0 {
		return nil
	}
	isNumbered := map[string]bool{}
	for line := range strings.Lines(batchLines) {
		isNumbered[line] = true
	}
	return slices.DeleteFunc(p.unnumbered, func(line string) bool { return isNumbered[line] })
}
