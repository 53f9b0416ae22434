package shapes

import (
	"errors"
	"strings"

	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/validity/touch"
)

// A Cause is why the database had to answer a call. It holds no value of the query's.
type Cause struct {
	reason event.Reason
	text   string // of an error, if there is no reason

	// These describe the write, if the reason is a touch.
	scope   string
	columns touch.Columns
}

// These errors are causes that only a query cache has.
var (
	ErrLocks        = errors.New("it takes a lock")
	ErrBypassed     = errors.New("the cache was bypassed")
	ErrNoCatalog    = errors.New("the catalog cannot be read")
	ErrNotInstalled = errors.New("the log is not installed")
	ErrNeverWatched = errors.New("it reads a table that is in `Options.Except`, is outside the search path, or cannot have triggers")
	ErrNoSession    = errors.New("its connection's settings are not known")
	ErrUsesAllow    = errors.New("it depends on what `Options.Allow` vouches for, which holds in loaders only")
	ErrDivided      = errors.New("`RowsFor` shares its rows among a loader's keys, which are cached in its place")
	ErrArgument     = errors.New("one of its arguments is too large, or of a type that is not understood")
	ErrLeftAlone    = errors.New("it hits so seldom that the cache leaves it alone")
	ErrTooLarge     = errors.New("its result is too large to keep")
	ErrTooSlow      = errors.New("its rows come slowly, and its callers do not read them all")
	ErrFailed       = errors.New("the query failed")
	ErrOtherLoad    = errors.New("it waited for another caller's query, whose result could not be shared")

	ErrNoTable        = errors.New("it reads no table, and may be a test of the connection")
	ErrConnectionLost = errors.New("its connection does not answer")

	errVerified  = errors.New("it hit, and verification ran it again")
	errTimestamp = errors.New("a timestamp is among its arguments, so nearly every call is a new query")
)

// Verified is the cause of a call whose loader ran although it had not missed.
var Verified = Refusal(errVerified)

const (
	// maxCauseText bounds the text of an error or a scope, in which names may be long.
	maxCauseText = 400
	// untrackedPrefix starts the error of a loader's query that cannot be tracked.
	untrackedPrefix = "sqllog: a query cannot be tracked: "
)

// Hide marks a driver's error, which may say anything. A Cause leaves it out of the message that it ends.
func Hide(err error) error { return hiddenError{err} }

type hiddenError struct{ error }

func (e hiddenError) Unwrap() error { return e.error }

// Refusal returns the cause that an error of this module gives for not caching a query.
func Refusal(err error) Cause {
	text := strings.TrimPrefix(err.Error(), untrackedPrefix)
	var hidden hiddenError
	if errors.As(err, &hidden) {
		text, _, _ = strings.Cut(text, ": "+hidden.Error())
	}
	return Cause{text: shorten(text)}
}

// CauseOf returns the cause of a miss, or of a value that was not stored.
func CauseOf(e *event.Event) Cause {
	switch {
	case e.Err != nil:
		return Refusal(e.Err)
	case e.Reason == event.Touched:
		return Cause{reason: e.Reason, scope: shorten(WithoutValue(e.Scope)), columns: e.Columns}
	}
	return Cause{reason: e.Reason}
}

// WithoutValue returns the scope of some rows with a question mark for their value, as in sql:posts/author_id=?. It
// returns any other scope as it is.
func WithoutValue(scope string) string {
	before, value, hasValue := strings.Cut(scope, "=")
	if !hasValue || value == "*" || !isTracked(scope) {
		return scope
	}
	return before + "=?"
}

func isTracked(scope string) bool { return (&touch.Scope{Name: scope}).Tracked() }

// OfDatabase reports whether the cause is one that only a value with tracked queries can have.
func (c Cause) OfDatabase() bool {
	switch c.reason {
	case "", event.SchemaChanged, event.OpenTransaction, event.ReplicaBehind:
		return true
	}
	return isTracked(c.scope)
}

// cost returns the credit that a miss takes from its shape. It is none if the cache as a whole was to blame.
func (c Cause) cost() int64 {
	switch {
	case c.reason == event.LogUnheard, c == Verified:
		return 0
	case c.is(ErrTooLarge), c.is(ErrTooSlow):
		return wasteCost
	}
	return 1
}

func (c Cause) is(err error) bool { return c.text == err.Error() }

func shorten(text string) string {
	if len(text) <= maxCauseText {
		return text
	}
	return strings.ToValidUTF8(text[:maxCauseText], "") + "…"
}
