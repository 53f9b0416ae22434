// Package api declares the plain types that both users and the internal packages handle. Package gencache has an alias
// of each, with its documentation, so no value is converted on its way in or out.
package api

import "time"

// A Scope names something that values can depend on and that can be touched.
type Scope string

// Scopes returns the scopes with the given names.
func Scopes(names []string) []Scope {
	scopes := make([]Scope, len(names))
	for i, name := range names {
		scopes[i] = Scope(name)
	}
	return scopes
}

// A Position is a place in a log.
type Position struct{ Epoch, Seq uint64 }

// A Page is a run of touches from a log. Scopes[i] is at From.Seq+1+i.
type Page struct {
	From   Position
	Head   Position
	Scopes []Scope
}

// A RemoteItem is one value to store in a remote.
type RemoteItem struct {
	Key   string
	Value []byte
	TTL   time.Duration
}

// A Lease is who holds a key's lease, and the key's value.
type Lease struct {
	Holder string
	Value  []byte
}

// A Mismatch describes a cached value that its loader no longer gives.
type Mismatch struct {
	Age    time.Duration
	Scopes []Scope
	Path   string
}
