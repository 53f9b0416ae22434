package engine

import (
	"database/sql"
	"errors"
	"fmt"
	"strings"
)

// The errors that users test for.
var (
	ErrNotFound = errors.New("gencache: not found")
	ErrTooLarge = errors.New("gencache: value too large")
)

// ErrCycle is the error of a load that needs its own result.
var ErrCycle = errors.New("gencache: cycle: a loader fetched the keys that it is loading")

// ErrCrashed is what others are told of a loader that did not return.
var ErrCrashed = errors.New("gencache: the loader panicked or ended its goroutine")

// meansNotFound reports whether a loader's error says that there is no such record, and not that its source has failed.
func meansNotFound(err error) bool {
	// The text is that of GORM's ErrRecordNotFound, which wraps neither of the two.
	return errors.Is(err, ErrNotFound) || errors.Is(err, sql.ErrNoRows) || strings.HasSuffix(err.Error(), "record not found")
}

// Numbered adds to err, which may be nil, that it concerns item i of a call. A single item needs no number.
func Numbered(err error, i, of int) error {
	if err == nil || of == 1 {
		return err
	}
	return fmt.Errorf("item %d: %w", i, err)
}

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
