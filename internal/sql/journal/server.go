package journal

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"

	"github.com/gencache/gencache/internal/sql/sqlrun"
	"github.com/gencache/gencache/internal/validity/touch"
)

// A server is the [Storage] on an [Outbox]. It notices losses, and begins the epochs that follow them.
type server struct {
	Env
	outbox Outbox

	comparing sqlrun.Mutex
	compared  atomic.Pointer[comparison] // nil before the first

	mu      sync.Mutex
	head    Mark            // the latest head that a look has shown
	ended   map[uint64]bool // the epochs that came before it
	trimmed touch.Position  // the head when there was last nothing more to trim
}

// NewServer returns the storage of a database that numbers its changes in batches.
func NewServer(env Env, outbox Outbox) Storage {
	return &server{Env: env, outbox: outbox, comparing: sqlrun.NewMutex(), ended: map[uint64]bool{}}
}

// Check implements [Storage].
func (s *server) Check(ctx context.Context, after touch.Position, cursor string) (touch.Check, error) {
	answer, err := s.look(ctx, after, cursor)
	if err != nil {
		return touch.Check{}, err
	}
	return answer.check(after), nil
}

// check returns what the answer means for a reader at a position.
func (a *Answer) check(after touch.Position) touch.Check {
	c := touch.Check{From: after, Head: a.Head.Position}
	if after.Epoch != c.Head.Epoch {
		c.From = touch.Position{Epoch: c.Head.Epoch}
	}
	for _, batch := range a.Batches {
		changes := ParseLines(batch.Lines)
		changes = changes[:min(uint64(len(changes)), batch.Seq)]
		before := batch.Seq - uint64(len(changes))
		if len(c.Numbered) == 0 {
			c.From.Seq = max(c.From.Seq, before)
			changes = changes[min(c.From.Seq, batch.Seq)-before:]
		} else if before != c.From.Seq+uint64(len(c.Numbered)) {
			return c // somebody deleted rows, and the next check reports the gap
		}
		c.Numbered = append(c.Numbered, changes...)
	}
	if len(c.Numbered) == 0 {
		c.From = c.Head
	}
	c.Unnumbered = ParseLines(a.Unnumbered)
	c.Incomplete = a.Incomplete
	c.Cursor = a.Cursor
	return c
}

// look asks the outbox, and begins a new epoch first if changes were lost.
func (s *server) look(ctx context.Context, after touch.Position, cursor string) (Answer, error) {
	for {
		known := s.known()
		answer, err := s.outbox.Look(ctx, Question{After: after, KnownID: known.ID, Cursor: cursor})
		if err != nil {
			return Answer{}, err
		}
		head := answer.Head
		switch {
		case cursor != "" && head.Epoch != 0 && head.Epoch != after.Epoch:
			// A cursor means nothing in another epoch.
		case answer.Lost, head.Epoch == 0, s.wentBack(known, &answer):
			if err := s.restart(ctx, head.Epoch); err != nil {
				return Answer{}, err
			}
		default:
			s.remember(known, head)
			return answer, nil
		}
		cursor = ""
	}
}

func (s *server) known() Mark {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.head
}

// wentBack reports whether the log lacks what this process saw before, as it does after a restore.
func (s *server) wentBack(known Mark, a *Answer) bool {
	switch {
	case known.Epoch == 0, known == a.Head:
		return false
	case known.Epoch != a.Head.Epoch:
		// A first epoch that follows another means that the database was replaced, and the log installed anew.
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.ended[a.Head.Epoch] || !FollowsLoss(a.Head.Epoch)
	}
	return a.Head.ID <= known.ID || a.KnownNonce.Valid && a.KnownNonce.Int64 != known.Nonce
}

// remember keeps head for the next call of wentBack, unless a concurrent look has seen a later one.
func (s *server) remember(known, head Mark) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case head.Epoch == s.head.Epoch && head.ID > s.head.ID:
		s.head = head
	case head.Epoch != s.head.Epoch && known.Epoch == s.head.Epoch:
		s.ended[s.head.Epoch] = true
		s.head = head
	}
}

// restart ends the old epoch, or begins the first.
func (s *server) restart(ctx context.Context, old uint64) error {
	if old == 0 && s.known().Epoch == 0 {
		// A log that has only been emptied still has the fingerprint of its last epoch.
		text, _, err := s.outbox.StoredFingerprint(ctx)
		if err != nil {
			return err
		}
		var stored storedFingerprint
		if json.Unmarshal([]byte(text), &stored) != nil || stored.Epoch == 0 {
			return s.outbox.Restart(ctx, old, NewEpoch(false), "", 0)
		}
	}
	return s.outbox.Restart(ctx, old, NewEpoch(true), Lines(touch.Everything), 1)
}

// Number implements [Storage].
func (s *server) Number(ctx context.Context) error {
	head, err := s.number(ctx, nil)
	if err != nil {
		return err
	}
	return s.trim(ctx, head)
}

// Append implements [Storage].
func (s *server) Append(ctx context.Context, scopes []string) (touch.Position, error) {
	for {
		at, err := s.number(ctx, scopes)
		if err != nil {
			return touch.Position{}, err
		}
		// The position is worth nothing if the log went back before it was written.
		answer, err := s.look(ctx, at, "")
		if err != nil {
			return touch.Position{}, err
		}
		if answer.Head.Epoch == at.Epoch {
			_ = s.trim(ctx, at) // the scopes are in the log, and the next call trims again
			return at, nil
		}
	}
}

// number numbers what has been committed, and then scopes. It begins a new epoch first if changes were lost.
func (s *server) number(ctx context.Context, scopes []string) (touch.Position, error) {
	lines := Lines(scopes...)
	for {
		head, lost, err := s.outbox.Number(ctx, lines, len(scopes))
		if err != nil || !lost {
			return head.Position, err
		}
		if err := s.restart(ctx, head.Epoch); err != nil {
			return touch.Position{}, err
		}
	}
}

// trim takes one step of trimming, if the log has grown enough since the last.
func (s *server) trim(ctx context.Context, head touch.Position) error {
	s.mu.Lock()
	trimmed := s.trimmed
	s.mu.Unlock()
	if head.Epoch == trimmed.Epoch && head.Seq <= trimmed.Seq+uint64(min(s.Retain/8, 1000)) {
		return nil
	}
	more, err := s.outbox.Trim(ctx, head, s.Retain)
	if sqlrun.IsBusy(s.Catalogs.Dialect, err) {
		return nil // another process is trimming
	}
	if err == nil && !more {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.trimmed = head
	}
	return err
}
