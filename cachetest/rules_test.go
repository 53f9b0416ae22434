package cachetest

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
)

// A brokenRemote is a Remote with one mistake.
type brokenRemote struct {
	*Remote
	key    func(string) string
	item   func(*gencache.RemoteItem)
	values func([][]byte) [][]byte
	delete func([]string) ([]string, error)
}

func (b brokenRemote) GetMulti(ctx context.Context, keys []string) ([][]byte, error) {
	if b.key != nil {
		keys = slices.Clone(keys)
		for i := range keys {
			keys[i] = b.key(keys[i])
		}
	}
	values, err := b.Remote.GetMulti(ctx, keys)
	if b.values != nil {
		values = b.values(values)
	}
	return values, err
}

func (b brokenRemote) SetMulti(ctx context.Context, items []gencache.RemoteItem) error {
	items = slices.Clone(items)
	for i := range items {
		if b.key != nil {
			items[i].Key = b.key(items[i].Key)
		}
		if b.item != nil {
			b.item(&items[i])
		}
	}
	return b.Remote.SetMulti(ctx, items)
}

func (b brokenRemote) DeleteMulti(ctx context.Context, keys []string) (err error) {
	if b.delete != nil {
		keys, err = b.delete(keys)
	}
	return errors.Join(err, b.Remote.DeleteMulti(ctx, keys))
}

func TestEachRemoteRuleRejectsAMistake(t *testing.T) {
	seen := map[string]bool{}
	var last [][]byte
	mistakes := map[string]brokenRemote{
		"a miss is nil": {values: func(v [][]byte) [][]byte { return slices.Repeat([][]byte{{}}, len(v)) }},
		"values come in request order": {values: func(v [][]byte) [][]byte {
			return slices.DeleteFunc(v, func(b []byte) bool { return b == nil })
		}},
		"a write replaces the value": {item: func(it *gencache.RemoteItem) {
			if seen[it.Key] {
				it.Key = "elsewhere"
			}
			seen[it.Key] = true
		}},
		"a delete removes only its keys": {delete: func(k []string) ([]string, error) { return k[:2], nil }},
		"an empty batch is no error":     {delete: func([]string) ([]string, error) { return nil, errors.New("syntax") }},
		"values are any bytes":           {item: func(it *gencache.RemoteItem) { it.Value = bytes.ToValidUTF8(it.Value, nil) }},
		"keys are any printable ASCII":   {key: strings.ToLower},
		"a batch holds 5000 keys":        {delete: func(k []string) ([]string, error) { return k[:1024], nil }},
		"a short TTL expires": {item: func(it *gencache.RemoteItem) {
			if it.TTL < time.Millisecond {
				it.TTL = time.Hour
			}
		}},
		"a long TTL does not expire at once": {item: func(it *gencache.RemoteItem) { it.TTL += time.Second }},
		"no memory is shared with the caller": {values: func(v [][]byte) [][]byte {
			if last == nil {
				last = v
			}
			return last
		}},
		"concurrent calls do not mix": {key: func(k string) string {
			time.Sleep(time.Millisecond)
			return k[:1]
		}},
	}
	for _, rule := range remoteRules {
		t.Run(rule.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				broken, ok := mistakes[rule.name]
				require.True(t, ok, "no mistake is listed for this rule")
				broken.Remote = NewRemote()
				assert.Error(t, rule.check(t.Context(), broken))
			})
		})
	}
}

// A brokenLog is a Log with one mistake.
type brokenLog struct {
	*Log
	append func(context.Context, *Log, []gencache.Scope) (gencache.Position, error)
	ask    func(after *gencache.Position, wait *time.Duration)
	page   func(*gencache.Page)
	lose   func(*Log)
}

func (b brokenLog) Append(ctx context.Context, scopes []gencache.Scope) (gencache.Position, error) {
	if b.append != nil {
		return b.append(ctx, b.Log, scopes)
	}
	return b.Log.Append(ctx, scopes)
}

func (b brokenLog) Read(ctx context.Context, after gencache.Position, wait time.Duration) (gencache.Page, error) {
	if b.ask != nil {
		b.ask(&after, &wait)
	}
	p, err := b.Log.Read(ctx, after, wait)
	if b.page != nil {
		b.page(&p)
	}
	return p, err
}

func TestEachLogRuleRejectsAMistake(t *testing.T) {
	mistakes := map[string]brokenLog{
		"an empty log has an epoch": {page: func(p *gencache.Page) { *p = gencache.Page{} }},
		"touches are numbered from 1 without holes": {
			append: func(ctx context.Context, l *Log, scopes []gencache.Scope) (gencache.Position, error) {
				return l.Append(ctx, slices.Compact(slices.Clone(scopes)))
			}},
		"a read starts after the position given": {ask: func(after *gencache.Position, _ *time.Duration) { after.Seq = 0 }},
		"scopes are any bytes": {page: func(p *gencache.Page) {
			p.Scopes = slices.DeleteFunc(p.Scopes, func(s gencache.Scope) bool { return s == "" })
		}},
		"pages join up": {page: func(p *gencache.Page) { p.Head = end(*p) }},
		"another epoch reads from the oldest without waiting": {
			ask: func(_ *gencache.Position, wait *time.Duration) { time.Sleep(*wait) }},
		"a read at the head waits and returns an empty page": {
			ask: func(_ *gencache.Position, wait *time.Duration) { *wait = 0 }},
		"an append wakes every waiting read": {
			ask: func(_ *gencache.Position, wait *time.Duration) { time.Sleep(*wait) }},
		"concurrent appends stay whole and are read at once": {
			append: func(ctx context.Context, l *Log, scopes []gencache.Scope) (pos gencache.Position, err error) {
				for one := range slices.Chunk(scopes, 1) {
					time.Sleep(time.Millisecond)
					pos, err = l.Append(ctx, one)
				}
				return pos, err
			}},
		"a loss starts a new epoch": {lose: func(l *Log) { l.data.scopes = nil }},
	}
	for _, rule := range logRules {
		t.Run(rule.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				broken, ok := mistakes[rule.name]
				require.True(t, ok, "no mistake is listed for this rule")
				broken.Log = NewLog()
				assert.Error(t, rule.check(t.Context(), subject{broken, func() { broken.lose(broken.Log) }}))
			})
		})
	}
}
