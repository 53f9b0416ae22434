package sqlrun

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// A Cause is what an error of a database means for the log.
type Cause int

// The causes.
const (
	Other    Cause = iota
	Busy           // a lock was not to be had in time
	Denied         // a privilege is lacking
	Missing        // a table or a function does not exist
	ReadOnly       // the connection cannot write
	Foreign        // the server does not understand the SQL, so it is of another kind
)

// A Classifier knows the errors of one kind of database.
type Classifier interface {
	// Classify returns the cause of err, which may be nil.
	Classify(err error) Cause
}

// ErrInstalling says that the lock on the installation is taken. It counts as [Busy].
var ErrInstalling = errors.New("another process is changing the triggers")

// IsBusy reports whether err says that a lock was not to be had in time.
func IsBusy(c Classifier, err error) bool {
	return errors.Is(err, ErrInstalling) || c.Classify(err) == Busy
}

// Mentions reports whether err has one of the texts in it. This module imports no driver, so it cannot use their
// types of error.
func Mentions(err error, texts ...string) bool {
	return err != nil && slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(err.Error(), text) })
}

// RetryWhileBusy calls try until it meets no lock, for two seconds at most.
func RetryWhileBusy(ctx context.Context, c Classifier, try func() error) error {
	for deadline := time.Now().Add(2 * time.Second); ; {
		err := try()
		if !IsBusy(c, err) || time.Now().After(deadline) || Sleep(ctx, time.Millisecond+rand.N(4*time.Millisecond)) != nil {
			return err
		}
	}
}
