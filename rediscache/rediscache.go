// Package rediscache connects gencache to Redis 6.2 or later, or to Valkey: a single server, Sentinel or Cluster.
//
// [NewLog] carries touches between processes, and [NewRemote] gives caches a second level. Both use a client that
// the caller makes and closes. Its default options are fine, because the store enforces its own timeouts.
//
// A service in another language touches a scope with one command:
//
//	redis-cli XADD gencache:log:v1 '*' scope building/42
package rediscache

import "cmp"

// Options configure a remote or a log. The zero value works.
type Options struct {
	// Prefix starts every key. Processes share values and touches if their prefixes are equal.
	// The default is "gencache:".
	Prefix string

	// Retain is how many touches a log keeps, at least. A process that starts, or falls behind, can use only the
	// values written since the oldest of them. Give every process the same number: the smallest wins.
	// The default, used for zero or less, is 250,000. A remote ignores it.
	Retain int
}

const defaultRetain = 250_000

func (o Options) prefix() string { return cmp.Or(o.Prefix, "gencache:") }

func (o Options) retain() int { return cmp.Or(max(o.Retain, 0), defaultRetain) }
