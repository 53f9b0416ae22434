package fragment_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/fragment"
)

// listOf returns a page that shows items with row, inside a fragment that has their collection key.
func listOf(row *counted, items []item) pageFunc {
	list := fragment.Partial[[]item]{
		Name: "list",
		Key:  func(items []item) gencache.Key { return gencache.CollectionKey(gencache.NewKey("items"), items) },
		Body: func(ctx context.Context, w io.Writer, items []item) error { return row.of(items...)(ctx, w) },
	}
	return func(ctx context.Context, w io.Writer) error { return list.Render(ctx, w, items) }
}

func TestAListShowsAnOlderRowThatSlidesIn(t *testing.T) {
	s, row := newSite(t, fragment.Options{}), newLeaf("row")
	a, b, c, d := item{4, 40, "a"}, item{3, 30, "b"}, item{2, 20, "c"}, item{1, 10, "d"}
	assert.Equal(t, "[a][b][c]", s.show(listOf(row, []item{a, b, c})))
	assert.Equal(t, "[a][c][d]", s.show(listOf(row, []item{a, c, d})))
	assert.Equal(t, 4, row.runs)
}

func TestAListOfFortyThousandRowsShowsAnEditToTheLast(t *testing.T) {
	s, row, items := newSite(t, fragment.Options{}), newLeaf("row"), numbered(40_000)
	s.show(listOf(row, items))
	items[len(items)-1] = item{ID: len(items) - 1, Version: 1, Text: "edited"}
	assert.True(t, strings.HasSuffix(s.show(listOf(row, items)), "[39998][edited]"))
	assert.Equal(t, 40_001, row.runs)
}

func numbered(n int) []item {
	items := make([]item, n)
	for i := range items {
		items[i] = item{ID: i, Text: fmt.Sprint(i)}
	}
	return items
}
