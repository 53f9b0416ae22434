package gencache

import (
	"context"
	"time"
	"unsafe"

	"github.com/gencache/gencache/internal/remote"
	"github.com/gencache/gencache/internal/touch"
)

// The internal packages cannot name this package's types, so they have twins of them. This file converts.

// sameLayout views a slice as one of its twin type, which spares a batch of hits two copies. A test compares the
// layouts.
func sameLayout[To, From any](s []From) []To {
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), len(s))
}

func convertText[To, From ~string](from []From) []To {
	to := make([]To, len(from))
	for i, s := range from {
		to[i] = To(s)
	}
	return to
}

type remoteAdapter struct{ Remote }

func (a remoteAdapter) SetMulti(ctx context.Context, items []remote.Item) error {
	return a.Remote.SetMulti(ctx, sameLayout[RemoteItem](items))
}

type logAdapter struct{ log Log }

func (a logAdapter) Append(ctx context.Context, scopes []string) (touch.Position, error) {
	last, err := a.log.Append(ctx, convertText[Scope](scopes))
	return touch.Position(last), err
}

func (a logAdapter) Read(ctx context.Context, after touch.Position, wait time.Duration) (touch.Page, error) {
	p, err := a.log.Read(ctx, Position(after), wait)
	return touch.Page{From: touch.Position(p.From), Head: touch.Position(p.Head), Scopes: convertText[string](p.Scopes)}, err
}
