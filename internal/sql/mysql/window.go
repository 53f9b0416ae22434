package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gencache/gencache/internal/sql/sqlrun"
)

// A window is the part of the outbox that can have unnumbered rows. Checks read no other part. InnoDB keeps deleted
// rows while any snapshot is open, and a scan of the whole table would have to pass all that were deleted during a
// backup, and all that a long transaction has not committed yet.
//
// A trigger takes its row's id from the server's counter, UUID_SHORT, and takes the row back unless it was inserted
// before the counter moved on by maxDelay. So once the counter is that far past a number, every row with a lower id
// is in the table, or never will be. A dirty read then shows which of them are not committed yet.
//
// The ids of other rows are UUIDs. They sort after those of triggers, so every window has them.
type window struct {
	floor uint64 // the rows from this number on are in the window
	// open has the first id of each transaction that had uncommitted rows below the floor, in order. Such a row becomes
	// visible together with the later ones of its transaction, and the window then starts there.
	open []string
}

const (
	maxDelay = 1000

	// An id is idPrefix, the counter and the connection's number, each padded with zeros.
	idPrefix      = "#"
	counterDigits = 20
	idLength      = 36
)

// changeID returns the expression for the id of a trigger's row.
func changeID(counter string) string {
	return fmt.Sprintf(`CAST(CONCAT('%s', LPAD(%s, %d, '0'), LPAD(CONNECTION_ID(), %d, '0')) AS BINARY)`,
		idPrefix, counter, counterDigits, idLength-len(idPrefix)-counterDigits)
}

// firstID returns what sorts just before the ids with a value of the counter.
func firstID(counter uint64) string { return fmt.Sprintf("%s%0*d", idPrefix, counterDigits, counter) }

// splitID returns the parts of an id. It reports false for a UUID.
func splitID(id string) (counter uint64, connection string, ok bool) {
	digits, ok := strings.CutPrefix(id, idPrefix)
	if !ok || len(id) != idLength {
		return 0, "", false
	}
	counter, err := strconv.ParseUint(digits[:counterDigits], 10, 64)
	return counter, digits[counterDigits:], err == nil
}

// String returns the window as a batch stores it.
func (w window) String() string {
	return strings.Join(append([]string{strconv.FormatUint(w.floor, 10)}, w.open...), " ")
}

// parseWindow returns the whole outbox for a text that is damaged.
func parseWindow(text string) window {
	number, open, _ := strings.Cut(strings.TrimSpace(text), " ")
	floor, err := strconv.ParseUint(number, 10, 64)
	if err != nil {
		return window{}
	}
	return window{floor, strings.Fields(open)}
}

// start returns the expression for the lowest id that a statement has to read. It looks each open row up by itself,
// because the server answers MIN over a list by a scan that passes every uncommitted row.
func (w window) start() string {
	var starts []string
	for _, id := range w.open {
		starts = append(starts, `(SELECT id FROM gencache_outbox opened WHERE id = `+bytesLiteral(id)+`)`)
	}
	return `COALESCE(` + strings.Join(append(starts, bytesLiteral(firstID(w.floor))), ", ") + `)`
}

func (w window) openList() string {
	literals := make([]string, len(w.open))
	for i, id := range w.open {
		literals[i] = bytesLiteral(id)
	}
	return strings.Join(literals, ", ")
}

// covers reports whether a read of w has found all that a later window has.
func (w window) covers(later window) bool {
	floor := firstID(w.floor)
	return later.floor >= w.floor &&
		!slices.ContainsFunc(later.open, func(id string) bool { return id < floor && !slices.Contains(w.open, id) })
}

// lag returns how far a counter is past the floor.
func (w window) lag(counter uint64) uint64 { return counter - min(counter, w.floor) }

// lowerTo returns w with a floor that is not above a row.
func (w window) lowerTo(id string) window {
	counter, _, ok := splitID(id)
	if !ok || counter >= w.floor {
		return w
	}
	below, _ := slices.BinarySearch(w.open, firstID(counter))
	return window{counter, w.open[:below]}
}

const (
	// maxSurveyRows bounds one dirty read.
	maxSurveyRows = 50_000
	// maxOpen bounds the list of open transactions.
	maxOpen = 100
	// A transaction whose first row is this close to the floor will probably end soon. It lowers the floor instead of
	// being listed, so that checks can use their prepared statement.
	recent = 4 * maxDelay
)

// A survey is what a dirty read has found in a window.
type survey struct {
	floor uint64   // no row that it has missed can commit with a lower id
	ids   []string // those below the floor, in order
}

// takeSurvey moves the server's counter on by maxDelay, and then reads the ids in a window, committed or not.
func (o *outbox) takeSurvey(ctx context.Context, w window) (s survey, err error) {
	conn, err := o.db.Conn(ctx)
	if err != nil {
		return survey{}, err
	}
	const isolation = `/*!80000 transaction_isolation */ /*M! tx_isolation */`
	defer func() {
		err = errors.Join(err, sqlrun.Release(ctx, conn, `SET SESSION `+isolation+` = @gencache_isolation`))
	}()
	_, err = conn.ExecContext(ctx, `SET @gencache_isolation = `+sessionIsolation+`, SESSION `+isolation+` = 'READ-UNCOMMITTED'`)
	if err != nil {
		return survey{}, err
	}
	var ignored int
	var counter uint64
	if err := conn.QueryRowContext(ctx, `SELECT BENCHMARK(`+strconv.Itoa(maxDelay)+`, UUID_SHORT()), UUID_SHORT()`).Scan(&ignored, &counter); err != nil {
		return survey{}, err
	}
	s.floor = counter - maxDelay
	condition := `id >= ` + bytesLiteral(firstID(w.floor)) + ` AND id < ` + bytesLiteral(firstID(s.floor))
	if len(w.open) > 0 {
		condition += ` OR id IN (` + w.openList() + `)`
	}
	var id string
	query := `SELECT id FROM gencache_outbox FORCE INDEX (PRIMARY) WHERE ` + condition + ` ORDER BY id LIMIT ` + strconv.Itoa(maxSurveyRows)
	err = sqlrun.ForEachRow(ctx, conn, query, nil, []any{&id}, func() error {
		s.ids = append(s.ids, id)
		return nil
	})
	if len(s.ids) == maxSurveyRows {
		s.floor, _, _ = splitID(id)
		s.ids = s.ids[:maxSurveyRows-1]
	}
	return s, err
}

// sessionIsolation is the session's isolation level.
const sessionIsolation = `/*!80000 @@transaction_isolation */ /*M! @@tx_isolation */`

// without returns the window that is left when rows have been numbered. They must have been read after the survey.
func (s survey) without(numbered []string) window {
	isNumbered := make(map[string]bool, len(numbered))
	for _, id := range numbered {
		isNumbered[id] = true
	}
	w := window{floor: s.floor}
	isListed := map[string]bool{} // by connection
	for _, id := range s.ids {
		counter, connection, _ := splitID(id)
		switch {
		case isNumbered[id], isListed[connection]:
		case counter+recent > s.floor, len(w.open) == maxOpen:
			return w.lowerTo(id)
		default:
			isListed[connection] = true
			w.open = append(w.open, id)
		}
	}
	return w
}

// hasUsedXA reports whether the server has prepared an XA transaction. A connection can leave one behind and begin
// another, so that its first uncommitted row no longer stands for the later ones.
func (o *outbox) hasUsedXA(ctx context.Context) (bool, error) {
	var name, count string
	err := o.db.QueryRowContext(ctx, `SHOW GLOBAL STATUS LIKE 'Com_xa_prepare'`).Scan(&name, &count)
	return count != "0", err
}
