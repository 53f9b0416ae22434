package gencache

import (
	"context"
	"time"

	"github.com/gencache/gencache/internal/api"
)

// A Log is an ordered record of touches, shared by every process. It numbers them 1, 2, 3... within an epoch.
//
// It may forget its oldest touches. After any other loss (a flush, a restart from a snapshot, a failover) it
// must start a new epoch, with a number that is not zero and that it never used before. Its methods are called
// from many goroutines. cachetest.TestLog checks an implementation.
type Log interface {
	// Append records scopes, 1 to 1,000 of them, at consecutive positions, and returns the position of the last.
	// A scope is any bytes, the empty string included. Recording them twice after a lost reply is harmless.
	Append(ctx context.Context, scopes []Scope) (Position, error)

	// Read returns touches that follow after: at least one if there are any, and as many as suits the log. If
	// after is the zero Position, lies in another epoch or has been forgotten, it starts from the oldest touch it
	// has, without waiting. If after is the head, it waits up to wait for a touch; an empty page is no error.
	//
	// The page must reflect every Append that returned before Read was called. A log that is empty has an epoch
	// too, and its head is at Seq 0.
	Read(ctx context.Context, after Position, wait time.Duration) (Page, error)
}

// A Position is a place in a [Log]. It is a struct of two uint64 fields, Epoch and Seq.
type Position = api.Position

// A Page is a run of touches read from a [Log]. It is a struct of
//
//	From   Position // where the run starts; unless it is the position asked for, there was a gap or a new epoch
//	Head   Position // the end of the log, in the same epoch
//	Scopes []Scope  // Scopes[i] is at From.Seq+1+i
type Page = api.Page
