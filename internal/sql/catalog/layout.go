package catalog

import (
	"net/url"
	"slices"
	"strings"

	"github.com/gencache/gencache/internal/validity/touch"
)

// A Layout is what a table's triggers were made for. It gives the bits of their masks a meaning, so it is written into
// the triggers, and read back from there. It goes by name, and may name columns that the table has lost since.
type Layout struct {
	Columns []string // those that an update compares, in the order of their bits
	Keys    []Key    // those of them whose values a record names, in the same order
}

// A Key is a column whose values a record names.
type Key struct {
	Name string
	Kind Kind
}

// Bit returns the bit of a layout's column i. Past 63 columns, they share bits.
func Bit(i int) touch.Columns { return 1 << (1 + i%63) }

const layoutPrefix = ObjectPrefix + "layout("

// String returns the layout as a trigger carries it, such as gencache_layout(id:integer,title). It is safe in a
// comment and in an SQL constant.
func (l Layout) String() string {
	kinds := map[string]string{}
	for _, key := range l.Keys {
		kinds[key.Name] = ":" + kindNames[key.Kind]
	}
	items := make([]string, len(l.Columns))
	for i, name := range l.Columns {
		items[i] = Escape(name) + kinds[name]
	}
	return layoutPrefix + strings.Join(items, ",") + ")"
}

var kindNames = []string{Integer: "integer", UUID: "uuid", UUIDBytes: "uuidbytes", Text: "text", LooseText: "loosetext"}

// FindLayout returns the first layout that a text has in the form of [Layout.String].
func FindLayout(text string) (l Layout, ok bool) {
	_, text, _ = strings.Cut(text, layoutPrefix)
	list, _, ok := strings.Cut(text, ")")
	if list == "" {
		return l, ok
	}
	for item := range strings.SplitSeq(list, ",") {
		escaped, kindName, _ := strings.Cut(item, ":")
		name, err := url.PathUnescape(escaped)
		kind := Kind(slices.Index(kindNames, kindName))
		if err != nil || kind < 0 {
			return Layout{}, false
		}
		l.Columns = append(l.Columns, name)
		if kind != Unusable {
			l.Keys = append(l.Keys, Key{name, kind})
		}
	}
	return l, ok
}

// layout returns the layout of the table as it is now, with the named columns as keys if they can be.
func (t *Table) layout(keys []string) (l Layout) {
	for _, col := range t.Columns {
		if col.Virtual {
			continue
		}
		l.Columns = append(l.Columns, col.Name)
		if col.Kind != Unusable && slices.Contains(keys, col.Name) {
			l.Keys = append(l.Keys, Key{col.Name, col.Kind})
		}
	}
	return l
}
