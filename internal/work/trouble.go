package work

import (
	"errors"
	"log/slog"
	"sync/atomic"
)

// Trouble is a condition that is logged when it starts and when it ends, not each time it is met.
type Trouble struct {
	Logger *slog.Logger
	Start  string
	End    string
	active atomic.Bool
}

// Active reports whether the last outcome was a failure.
func (t *Trouble) Active() bool { return t.active.Load() }

// Report notes an outcome, and reports whether it changed the condition. A closing store is no outcome.
func (t *Trouble) Report(err error) (changed bool) {
	failed := err != nil
	if errors.Is(err, ErrClosed) || !t.active.CompareAndSwap(!failed, failed) {
		return false
	}
	if failed {
		t.Logger.Warn(t.Start, "error", err)
	} else {
		t.Logger.Info(t.End)
	}
	return true
}
