// Package size estimates what the runtime takes from the heap for an object or a map.
package size

import (
	"math"
	"math/bits"
	"reflect"
)

// Alloc returns about what the allocator takes for an object of n bytes.
func Alloc(n int64) int64 {
	step := int64(8 << 10)
	switch {
	case n <= 32:
		step = 8
	case n <= 32<<10:
		step = max(16, int64(1)<<bits.Len64(uint64(n-1))/16)
	}
	return (n + step - 1) / step * step
}

// The runtime's layout of a map.
const (
	mapHeader  = 48
	maxInSlot  = 128  // a larger key or element is allocated apart, and its slot holds a pointer
	groupSlots = 8    // the smallest map has one group, which may be full
	tableSlots = 1024 // a larger map has several tables of this size
	tableFull  = tableSlots * 7 / 8
)

// Map returns what a map of type t takes for n entries, if it never had more.
func Map(t reflect.Type, n int) int64 {
	var slot, apart int64
	for _, t := range [...]reflect.Type{t.Key(), t.Elem()} {
		if bytes := int64(t.Size()); bytes <= maxInSlot {
			slot += bytes
		} else {
			slot += 8
			apart += Alloc(bytes)
		}
	}
	slot = (slot+7)&^7 + 1 // aligned, with its control byte
	bytes := mapHeader + int64(n)*apart
	if n <= groupSlots {
		return bytes + Alloc(groupSlots*slot)
	}
	slots := int64(1) << bits.Len(uint(n*8/7-1))
	if slots <= tableSlots {
		return bytes + Alloc(slots*slot)
	}
	return bytes + int64(tablesFor(n, slots/tableSlots)*float64(Alloc(tableSlots*slot)))
}

// tablesFor returns the expected number of tables once n entries have been spread over the given number. Entries
// fall unevenly, so in a nearly full map some tables have overflowed and been split in two.
func tablesFor(n int, tables int64) float64 {
	mean := float64(n) / float64(tables)
	deviation := math.Sqrt(mean * (1 - 1/float64(tables)))
	split := math.Erfc((tableFull-mean)/deviation/math.Sqrt2) / 2
	return float64(tables) * (1 + split)
}
