package engine

import (
	"time"

	"github.com/gencache/gencache/internal/clock"
	"github.com/gencache/gencache/internal/event"
	"github.com/gencache/gencache/internal/key"
)

// Variants is for values that may depend on more than their item's key, in a way that is known only once they have been
// loaded, like an HTTP response with a Vary header. Such a value is stored under a secondary key, which has the
// version and the generations of the item's own. In the remote, the item's own key then holds a redirect, from which
// other processes learn which secondary keys to try.
//
// No method is called under a lock. A cache with variants takes no leases and serves no stale values.
type Variants[V any] interface {
	// SecondaryKeys returns the keys besides its own under which a value for the item may be stored. Later calls may
	// add keys to the end.
	SecondaryKeys(it *Item[V]) []key.Key
	// CallKey returns the key under which the item's load is shared. As far as is known, items with the same one get
	// the same value.
	CallKey(it *Item[V]) *key.Key
	// Accept reports whether v, which came from the remote or from another caller's load, answers the item. It refuses
	// a redirect, and learns from it. Once it has refused another caller's value, their call keys differ.
	Accept(it *Item[V], v V) bool
	// Place returns the secondary key of a loaded item and the redirect to it, or nil for the item's own key.
	Place(it *Item[V]) (secondary *key.Key, redirect V)
}

// variant is where an item's value is stored, in a batch with Variants.
type variant[V any] struct {
	key      *key.Key  // its secondary key, or nil for its own
	redirect *entry[V] // goes to the remote with its value
}

// entryKey returns the key of the entry that answered the item, or that its loaded value goes to.
func (it *Item[V]) entryKey() *key.Key {
	if it.variant.key != nil {
		return it.variant.key
	}
	return &it.Key
}

func (b *Batch[V]) callKey(it *Item[V]) *key.Key {
	if b.Variants == nil {
		return &it.Key
	}
	return b.Variants.CallKey(it)
}

func (b *Batch[V]) accepts(it *Item[V], v V) bool {
	return b.Variants == nil || b.Variants.Accept(it, v)
}

// answerFromSecondary answers an item from memory if one of its secondary keys can.
func (b *Batch[V]) answerFromSecondary(it *Item[V], now *clock.Reading) bool {
	keys := b.Variants.SecondaryKeys(it)
	for i := range keys {
		h, result := b.findConfirmed(&keys[i], false, now)
		if result.Reason != event.Absent {
			it.lookup.miss = result
		}
		if result.Valid() {
			it.variant.key = &keys[i]
			it.take(h)
			return true
		}
	}
	return false
}

// readRemoteVariants asks the remote for all keys of the items in one call. It makes another only if a redirect has
// given an item more keys.
func (b *Batch[V]) readRemoteVariants(items []*Item[V]) {
	type question struct {
		item      *Item[V]
		secondary *key.Key // nil for the item's own key
	}
	var questions []question
	var remoteKeys []string
	ask := func(it *Item[V], secondary *key.Key) {
		it.variant.key = secondary
		questions = append(questions, question{it, secondary})
		remoteKeys = append(remoteKeys, b.c.format.Key(it.entryKey()))
	}
	for _, it := range items {
		ask(it, nil)
	}
	asked := map[*Item[V]]int{} // how many of an item's secondary keys
	for {
		for _, it := range items {
			for keys := b.Variants.SecondaryKeys(it); asked[it] < len(keys); asked[it]++ {
				ask(it, &keys[asked[it]])
			}
		}
		if len(questions) == 0 {
			return
		}
		values, took := b.getRemote(remoteKeys)
		var now clock.Reading
		for i, value := range values {
			if it := questions[i].item; value != nil && it.State == NeedsLoad && it.entry == nil {
				it.variant.key = questions[i].secondary
				it.remoteKey = remoteKeys[i]
				it.LoadTime = took / time.Duration(len(items))
				b.importOne(it, value, &now)
			}
		}
		b.publishImported(items)
		items = b.importable(items)
		questions, remoteKeys = nil, nil
	}
}

// chooseKey chooses the key that a loaded item is stored under.
func (b *Batch[V]) chooseKey(it *Item[V]) {
	if b.Variants == nil || it.Err != nil {
		return
	}
	secondary, redirect := b.Variants.Place(it)
	it.variant.key = secondary
	it.remoteKey = ""
	if secondary == nil {
		return
	}
	if !secondary.Valid() {
		it.MakePrivate(event.InvalidKey)
	}
	// A redirect only suggests keys to try, so no touch has to outdate it.
	it.variant.redirect = &entry[V]{value: redirect, header: header{meta: &metadata{hardExpiry: clock.Never}}}
	it.variant.redirect.Expires = it.Expires
}
