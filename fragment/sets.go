package fragment

import (
	"slices"
	"strings"
	"sync"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/engine"
	"github.com/gencache/gencache/internal/key"
)

// A nameSet is the names of the variants that one fragment shows, in ascending order. A fragment is stored under its
// plain key and the values of its own set, and that set is not known until it has been rendered. So a reader tries
// each set that fragments of the same partial have had. Whatever it finds is right: the Body that stored it read those
// variants only, and got the values that this reader has.
type nameSet []string

func namesOf(variants []variant) nameSet {
	var set nameSet
	for _, v := range variants {
		set = append(set, v.name)
	}
	return set
}

// maxSets bounds the keys that are tried for one fragment. Four variants have 15 sets at most.
const maxSets = 15

// partialSets is what is known of one partial. It never changes once it is shared.
type partialSets struct {
	sets  []nameSet // without the empty one, which is always tried
	union nameSet   // every name that the partial is known to read
}

// knownSets holds the sets of a renderer's partials. It only grows, and is bounded by the partials that read variants.
type knownSets struct {
	mu        sync.RWMutex
	byPartial map[string]partialSets
}

func (k *knownSets) of(partial string) partialSets {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.byPartial[partial]
}

// learn notes that a fragment of partial shows set, and returns the set to store it under. Past maxSets that is
// all, the names of every variant, which costs copies but no further keys to try.
func (k *knownSets) learn(partial string, set, all nameSet) nameSet {
	if len(set) == 0 || k.of(partial).has(set) {
		return set
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	known := k.byPartial[partial]
	if !known.has(set) && len(known.sets) >= maxSets {
		set = all
	}
	if known.has(set) {
		return set
	}
	union := slices.Concat(known.union, set)
	slices.Sort(union)
	if k.byPartial == nil {
		k.byPartial = map[string]partialSets{}
	}
	k.byPartial[strings.Clone(partial)] = partialSets{append(slices.Clip(known.sets), set), slices.Compact(union)}
	return set
}

func (p partialSets) has(set nameSet) bool {
	return slices.ContainsFunc(p.sets, func(known nameSet) bool { return slices.Equal(known, set) })
}

// variantKeys tells the engine where fragments that show variants are stored. It is an engine.Variants.
type variantKeys struct{ *render }

type item = engine.Item[output]

// keyOf returns the key of c's fragment if that shows the variants in set. Without any it is the plain key. This is a
// stored format (docs/formats.md).
func (x *render) keyOf(c *call, set nameSet) key.Key {
	parts := append(make([]any, 0, 8), c.name, c.vary, c.key)
	if c.apart != "" {
		parts = append(parts, c.apart)
	}
	for _, name := range set {
		parts = append(parts, name, x.valueAt(c, name))
	}
	return key.Key(gencache.NewKey(parts...))
}

// SecondaryKeys returns a key for each set that the partial is known to have.
func (x variantKeys) SecondaryKeys(it *item) (keys []key.Key) {
	c := x.walk.RecordOf(it)
	for _, set := range x.known.of(c.name).sets {
		if k := x.keyOf(c, set); k.Valid() {
			keys = append(keys, k)
		}
	}
	return keys
}

// CallKey holds every variant that the partial is known to read, so that requests do not wait for a fragment that they
// would refuse.
func (x variantKeys) CallKey(it *item) *key.Key {
	c := x.walk.RecordOf(it)
	if union := x.known.of(c.name).union; len(union) > 0 {
		if k := x.keyOf(c, union); k.Valid() {
			return &k
		}
	}
	return &it.Key
}

// Accept reports whether o is a fragment whose variants have the values that they have for the item.
func (x variantKeys) Accept(it *item, o output) bool {
	c := x.walk.RecordOf(it)
	for _, set := range o.sets {
		// A build with the same Version may have other variants.
		if !slices.ContainsFunc(set, func(name string) bool { return x.variants[name] == nil }) {
			x.known.learn(c.name, set, x.variantNames)
		}
	}
	return len(o.sets) == 0 && x.agrees(c, o.variants)
}

// Place learns the set of a new fragment. The redirect lists all of the partial's sets, so that one is enough to learn
// them.
func (x variantKeys) Place(it *item) (secondary *key.Key, redirect output) {
	if len(it.Value.variants) == 0 {
		return nil, output{}
	}
	c := x.walk.RecordOf(it)
	k := x.keyOf(c, x.known.learn(c.name, namesOf(it.Value.variants), x.variantNames))
	return &k, output{sets: x.known.of(c.name).sets}
}
