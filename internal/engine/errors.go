package engine

import "errors"

// The errors that users test for.
var (
	ErrNotFound = errors.New("gencache: not found")
	ErrTooLarge = errors.New("gencache: value too large")
)

// ErrCycle is the error of a load that needs its own result.
var ErrCycle = errors.New("gencache: cycle: a loader fetched the keys that it is loading")

var (
	errNilLoader     = errors.New("gencache: the loader is nil")
	errLoaderCrashed = errors.New("gencache: the loader panicked or ended its goroutine")
)

// errorList gathers the errors of a call that goes on after one.
type errorList []error

func (l *errorList) add(err error) {
	if err != nil {
		*l = append(*l, err)
	}
}

func (l errorList) join() error {
	if len(l) == 1 {
		return l[0]
	}
	return errors.Join(l...)
}
