package fetch

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gencache/gencache/internal/engine"
	"github.com/gencache/gencache/internal/key"
)

type row struct{ id, version int }

func (r row) key() (k key.Key) {
	key.SetRecord(&k, "row", r.id)
	k.At(time.Unix(int64(1+r.version), 0))
	return k
}

// answered runs a bulk loader for asked, which puts each of given with itself as the value.
func answered(asked, given []row) (*answers[row], error) {
	items := make([]*engine.Item[row], len(asked))
	for i, r := range asked {
		items[i] = &engine.Item[row]{Key: r.key(), Index: i}
	}
	bulk := Bulk[row, row]{Key: row.key, Load: func(_ context.Context, _ []row, put func(row, row)) error {
		for _, r := range given {
			put(r, r)
		}
		return nil
	}}
	a := newAnswers(items)
	_ = bulk.loader(asked)(context.Background(), a)
	return a, a.close()
}

func TestAnswersAreMatchedByKey(t *testing.T) {
	one, two, newer, newest := row{1, 0}, row{2, 0}, row{1, 1}, row{1, 2}
	for name, c := range map[string]struct {
		asked, given []row
		want         []answer[row]
	}{
		"in another order":              {[]row{one, two}, []row{two, one}, []answer[row]{{one, exact}, {two, exact}}},
		"one missing":                   {[]row{one, two}, []row{two}, []answer[row]{{}, {two, exact}}},
		"at another version":            {[]row{one}, []row{newer}, []answer[row]{{newer, otherVersion}}},
		"an exact answer stays":         {[]row{one}, []row{one, newer}, []answer[row]{{one, exact}}},
		"at neither of two versions":    {[]row{one, newer}, []row{newest}, []answer[row]{{newest, ambiguous}, {newest, ambiguous}}},
		"at the second of two versions": {[]row{one, newer}, []row{newer}, []answer[row]{{}, {newer, exact}}},
	} {
		a, err := answered(c.asked, c.given)
		assert.NoError(t, err, name)
		assert.Equal(t, c.want, a.given, name)
	}
}

func TestAnAnswerThatNobodyAskedForIsAnError(t *testing.T) {
	_, err := answered([]row{{1, 0}}, []row{{2, 0}})
	assert.ErrorContains(t, err, "nobody asked")
}

func TestAnswersAfterTheEndOfTheLoadAreIgnored(t *testing.T) {
	late := row{1, 0}
	a, _ := answered([]row{late}, nil)
	k := late.key()
	a.setExact(&k, late)
	a.set(0, late, exact)
	assert.Equal(t, []answer[row]{{}}, a.given)
}
