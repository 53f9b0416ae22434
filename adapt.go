package gencache

import (
	"context"
	"time"

	"github.com/gencache/gencache/internal/remote"
	"github.com/gencache/gencache/internal/validity/touch"
)

// The internal packages cannot name this package's types. This file converts between the two.

func convertEach[To, From any](from []From, convert func(From) To) []To {
	to := make([]To, len(from))
	for i, element := range from {
		to[i] = convert(element)
	}
	return to
}

func convertText[To, From ~string](from []From) []To {
	return convertEach(from, func(s From) To { return To(s) })
}

// remoteAdapter is an remote.Leaser. Only a cache whose Remote is a Leaser calls the methods for leases.
type remoteAdapter struct{ Remote }

func publicItem(item remote.Item) RemoteItem { return RemoteItem(item) }

func (a remoteAdapter) SetMulti(ctx context.Context, items []remote.Item) error {
	return a.Remote.SetMulti(ctx, convertEach(items, publicItem))
}

func (a remoteAdapter) AcquireMulti(ctx context.Context, keys []string, holder string, ttl time.Duration) ([]remote.Lease, error) {
	leases, err := a.Remote.(Leaser).AcquireMulti(ctx, keys, holder, ttl)
	return convertEach(leases, func(l Lease) remote.Lease { return remote.Lease(l) }), err
}

func (a remoteAdapter) ReleaseMulti(ctx context.Context, items []remote.Item, keys []string, holder string) error {
	return a.Remote.(Leaser).ReleaseMulti(ctx, convertEach(items, publicItem), keys, holder)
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
