// Package outage logs a server's failures once when they start and once when they end. Its lock is not held while
// logging.
package outage

import (
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/gencache/gencache/internal/task"
)

// Stable is how long a server must have worked for its next failure to count as a new outage.
const Stable = 10 * time.Second

// setUpTime is how long a program may take to set its server up before a [NotSetUp] error is logged.
const setUpTime = 2 * time.Second

// NotSetUp is an error that a program meets at its first start, until it has created what the server lacks.
type NotSetUp string

func (e NotSetUp) Error() string { return string(e) }

// Monitor follows the outcomes of one kind of call. An outage that starts again within Stable of its end is flapping,
// and its next end is logged only after Stable without a failure.
type Monitor struct {
	Logger *slog.Logger
	Start  string // the message when an outage starts
	End    string // and when it ends

	mu       sync.Mutex // guards all below
	failing  bool
	logged   bool // the start has been logged, and the end has not
	flapping bool
	firstAt  time.Time // of the first outcome
	failedAt time.Time
	endedAt  time.Time
}

// Failing reports whether the last outcome was a failure.
func (m *Monitor) Failing() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.failing
}

// Report notes an outcome. An error from closing the store says nothing about the server, and is ignored.
func (m *Monitor) Report(err error) {
	switch {
	case errors.Is(err, task.ErrClosed):
	case m.isExpected(err):
	case err != nil && m.starts():
		m.Logger.Warn(m.Start, "error", err)
	case err == nil && m.ends():
		m.Logger.Info(m.End)
	}
}

// isExpected reports whether err is a failure that the program still has time to mend, and if so notes it.
func (m *Monitor) isExpected(err error) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.firstAt.IsZero() {
		m.firstAt = time.Now()
	}
	if err == nil || time.Since(m.firstAt) >= setUpTime || !errors.As(err, new(NotSetUp)) {
		return false
	}
	m.failing = true
	return true
}

func (m *Monitor) starts() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failing, m.failedAt = true, time.Now()
	if m.logged {
		return false
	}
	m.logged, m.flapping = true, time.Since(m.endedAt) < Stable
	return true
}

func (m *Monitor) ends() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failing = false
	if !m.logged || m.flapping && time.Since(m.failedAt) < Stable {
		return false
	}
	m.logged, m.endedAt = false, time.Now()
	return true
}

// Slow reports whether a call that began at the given time took so much of its timeout that requests must not
// keep paying for its failure. The error would not tell, because a client may have a shorter timeout of its own.
func Slow(began time.Time, timeout time.Duration) bool { return time.Since(began) >= timeout/4 }
