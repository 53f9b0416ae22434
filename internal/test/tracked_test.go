package test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
	"github.com/gencache/gencache/internal/test/fakedb"
	"github.com/gencache/gencache/internal/validity/touch"
)

// The columns of the table notes.
const (
	bodyColumn touch.Columns = 2 << iota
	seenColumn
)

// A notesRig is a rig whose log is in a database with one table.
type notesRig struct {
	*rig
	db  *fakedb.Database
	log *fakedb.Log
}

func onNotes(t *testing.T, config gencache.Config, o textOptions, test func(notesRig)) {
	t.Helper()
	db := fakedb.New()
	log := db.NewLog(fakedb.Options{})
	config.Log = log
	onRigWith(t, config, o, func(r *rig) { test(notesRig{r, db, log}) })
}

// querying loads v by a tracked query of the column body.
func (r notesRig) querying(v string) textLoader {
	return func(ctx context.Context) (string, error) {
		r.log.Track(ctx, fakedb.Scope("sql:notes", touch.Rows|bodyColumn))
		return v, nil
	}
}

func (r notesRig) update(columns touch.Columns) { r.db.Commit(fakedb.Scope("sql:notes", columns)) }

func TestSetActsAsDeleteOnceACacheHasMadeTrackedQueries(t *testing.T) {
	onNotes(t, gencache.Config{}, textOptions{}, func(r notesRig) {
		r.wantFetch(keyP, r.querying("loaded"), "loaded")
		r.wantHit(keyP, "loaded")
		r.set(keyP, "no write would outdate this")
		r.wantMiss(keyP)

		codes := addCache(r.rig, "codes", textOptions{})
		require.NoError(r, codes.Set(r.ctx, keyP, "1234"))
		passTime(time.Minute)
		code, _ := codes.Get(r.ctx, keyP)
		assert.Equal(r, "1234", code)
	})
}

func TestATrackedCacheImportsNothingThatWasSetElsewhere(t *testing.T) {
	remote := cachetest.NewRemote()
	onNotes(t, gencache.Config{}, textOptions{Remote: remote}, func(r notesRig) {
		r.wantFetch(keyP, r.querying("loaded"), "loaded")
		newcomer := newRig(r.T, gencache.Config{Log: r.db.NewLog(fakedb.Options{})}, textOptions{Remote: remote})
		newcomer.set(keyP, "no write would outdate this")
		r.wantMiss(keyP)
	})
}
