package gencache

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/internal/engine"
	"github.com/gencache/gencache/internal/key"
	"github.com/gencache/gencache/internal/remote"
)

func TestTypesThatAreCastToEachOtherHaveOneLayout(t *testing.T) {
	requireTwins[Key, key.Key](t)
	requireTwins[RemoteItem, remote.Item](t)
	requireTwinsFor[bool](t)
	requireTwinsFor[string](t)
	requireTwinsFor[struct{}](t)
	requireTwinsFor[[3]*int](t)
}

func requireTwinsFor[V any](t *testing.T) {
	requireTwins[Item[V], engine.Write[V]](t)
	requireTwins[Result[V], engine.Result[V]](t)
}

func requireTwins[Public, Internal any](t *testing.T) {
	public, internal := reflect.TypeFor[Public](), reflect.TypeFor[Internal]()
	require.Equal(t, public.Size(), internal.Size(), "%v", public)
	require.Equal(t, public.NumField(), internal.NumField(), "%v", public)
	for i := range public.NumField() {
		p, in := public.Field(i), internal.Field(i)
		if p.Type == reflect.TypeFor[Key]() {
			p.Type = reflect.TypeFor[key.Key]()
		}
		assert.Equal(t, []any{p.Name, p.Offset, p.Type.String()}, []any{in.Name, in.Offset, in.Type.String()}, "%v", public)
	}
}
