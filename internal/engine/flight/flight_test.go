package flight

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/internal/key"
)

type call = Call[struct{}, string]

func rowKey(id int) *key.Key {
	var k key.Key
	key.SetRecord(&k, "row", id)
	return &k
}

// nestedIn is the Parent of a caller that the loader of another has started.
type nestedIn struct{ *Caller }

func (n nestedIn) ParentCaller() *Caller { return n.Caller }

func TestWaitersGetTheResultOfTheCallThatTheyJoined(t *testing.T) {
	var g Group[struct{}, string]
	c := &call{Key: rowKey(1), Owner: &Caller{}}
	g.Start(c)
	assert.Nil(t, g.Running(rowKey(2)))
	joined := g.Join(g.Running(rowKey(1)))

	promise, current := g.Finish(c)
	require.True(t, current)
	want := "v"
	go promise.Resolve(&want)
	got, err := joined.Wait(t.Context(), t.Context(), &Caller{})
	require.NoError(t, err)
	assert.Equal(t, &want, got)
	assert.Zero(t, g.Len())
}

func TestACallThatWasReplacedOrForgottenIsNotCurrentAndRemovesNoOther(t *testing.T) {
	var g Group[struct{}, string]
	first, second := &call{Key: rowKey(1)}, &call{Key: rowKey(1)}
	g.Start(first)
	g.Start(second)
	_, current := g.Finish(first)
	assert.False(t, current)
	assert.Same(t, second, g.Running(rowKey(1)))

	g.Forget(rowKey(1))
	_, current = g.Finish(second)
	assert.False(t, current)
}

func TestAWaitEndsWithItsContextOrItsStore(t *testing.T) {
	errClosed := errors.New("closed")
	ended, end := context.WithCancelCause(t.Context())
	end(errClosed)
	var waiter Caller
	assert.ErrorIs(t, waiter.WaitFor(ended, t.Context(), &Caller{}, nil), context.Canceled)
	assert.ErrorIs(t, waiter.WaitFor(t.Context(), ended, &Caller{}, nil), errClosed)
	assert.Empty(t, waiter.waits)
}

func TestAWaitThatWouldCloseACycleIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var a, b, c Caller
		inA, inC := Caller{Parent: nestedIn{&a}}, Caller{Parent: nestedIn{&c}}
		wait := func(waiter, owner *Caller, done chan struct{}) error {
			return waiter.WaitFor(t.Context(), t.Context(), owner, done)
		}
		assert.ErrorIs(t, wait(&inA, &a, nil), ErrDeadlock)

		done := make(chan struct{})
		go func() { assert.NoError(t, wait(&inA, &b, done)) }()
		go func() { assert.NoError(t, wait(&b, &c, done)) }()
		synctest.Wait()
		assert.ErrorIs(t, wait(&inC, &a, nil), ErrDeadlock)

		close(done)
		_, ok := inC.Block(&a)
		assert.True(t, ok, "a wait that is over is no edge, even before its goroutine has woken")
	})
}

func TestTurnsRunInTheOrderOfArrivalForEachKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q Queue
		var order []string
		first, second, other := q.Enter(rowKey(1), func() {}), q.Enter(rowKey(1), func() {}), q.Enter(rowKey(2), func() {})
		go second.Run(func() { order = append(order, "second") })
		synctest.Wait()
		other.Run(func() { order = append(order, "other") })
		first.Run(func() { order = append(order, "first") })
		synctest.Wait()
		assert.Equal(t, []string{"other", "first", "second"}, order)
		assert.Zero(t, q.Len())
	})
}
