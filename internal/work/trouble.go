package work

import (
	"errors"
	"log/slog"
	"sync"
	"time"
)

// Calm is how long something must have worked for its next failure to be a new trouble, and not more of the last.
const Calm = 10 * time.Second

// Trouble is a condition that is logged when it starts and when it ends, not each time it is met. One that starts
// again within Calm of its end comes and goes: its next end is logged only after Calm without a failure.
type Trouble struct {
	Logger *slog.Logger
	Start  string
	End    string

	mu       sync.Mutex // guards all below
	failing  bool
	told     bool // of the start, and not yet of the end
	flapping bool
	failedAt time.Time
	endedAt  time.Time
}

// Active reports whether the last outcome was a failure.
func (t *Trouble) Active() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.failing
}

// Report notes an outcome. A closing store is no outcome.
func (t *Trouble) Report(err error) {
	switch {
	case errors.Is(err, ErrClosed):
	case err != nil && t.starts():
		t.Logger.Warn(t.Start, "error", err)
	case err == nil && t.ends():
		t.Logger.Info(t.End)
	}
}

func (t *Trouble) starts() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.failing, t.failedAt = true, time.Now()
	if t.told {
		return false
	}
	t.told, t.flapping = true, time.Since(t.endedAt) < Calm
	return true
}

func (t *Trouble) ends() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.failing = false
	if !t.told || t.flapping && time.Since(t.failedAt) < Calm {
		return false
	}
	t.told, t.endedAt = false, time.Now()
	return true
}

// Slow reports whether a call that began at the given time took so much of its timeout that requests must not
// keep paying for its failure. The error would not tell: a client may have a shorter timeout of its own.
func Slow(began time.Time, timeout time.Duration) bool { return time.Since(began) >= timeout/4 }
