package work

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCallHasTheValuesOfItsContextButNotItsEnd(t *testing.T) {
	type name struct{}
	ctx, cancel := context.WithCancel(context.WithValue(t.Context(), name{}, "kept"))
	cancel()
	v, err := Call(ctx, NewGroup(), time.Hour, func(ctx context.Context) (any, error) { return ctx.Value(name{}), ctx.Err() })
	assert.NoError(t, err)
	assert.Equal(t, "kept", v)
}

func TestCallTurnsACrashIntoAnError(t *testing.T) {
	_, err := Call(t.Context(), NewGroup(), time.Hour, func(context.Context) (int, error) { panic("bug") })
	var p *Panic
	require.ErrorAs(t, err, &p)
	assert.Equal(t, "bug", p.Value)
	assert.Contains(t, string(p.Stack), t.Name())

	_, err = Call(t.Context(), NewGroup(), time.Hour, func(context.Context) (int, error) { runtime.Goexit(); return 0, nil })
	assert.ErrorIs(t, err, ErrGoexit)
}

func TestAGroupWaitsForWhatItsCallersLeftBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, began := NewGroup(), time.Now()
		deaf := func(context.Context) (int, error) { time.Sleep(time.Minute); return 1, nil }

		_, err := Call(t.Context(), g, time.Second, deaf)
		assert.ErrorIs(t, err, context.DeadlineExceeded)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = Await(ctx, g, func() (int, error) { return deaf(ctx) })
		assert.ErrorIs(t, err, context.DeadlineExceeded)

		time.AfterFunc(time.Second, g.Stop)
		_, err = Call(t.Context(), g, time.Hour, deaf)
		assert.ErrorIs(t, err, ErrClosed)
		assert.False(t, g.Sleep(time.Hour))
		assert.Equal(t, 3*time.Second, time.Since(began))

		g.Wait(t.Context())
		assert.Equal(t, time.Minute+2*time.Second, time.Since(began))
	})
}

func TestTimeDoesNotOverflow(t *testing.T) {
	c := NewClock()
	assert.Equal(t, Never, Time(2).Add(math.MaxInt64))
	assert.Equal(t, Never, Never.Add(-time.Hour))
	assert.Equal(t, Never, c.At(time.Now().AddDate(1000, 0, 0)))
	assert.Negative(t, c.At(time.Time{}))
}

func TestAWallTimeSurvivesTheClockToTheNanosecond(t *testing.T) {
	c, deadline := NewClock(), time.Now().Add(time.Hour)
	assert.True(t, deadline.Equal(c.Wall(c.At(deadline))))
}

func TestTroubleThatComesAndGoesEndsAfterACalm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		trouble := Trouble{Logger: slog.New(slog.NewTextHandler(&out, nil)), Start: "start", End: "end"}
		failure := errors.New("failure")
		for i, step := range []struct {
			after time.Duration
			err   error
			says  string
		}{
			{0, nil, ""}, {0, ErrClosed, ""},
			{0, failure, "start"}, {time.Hour, failure, ""}, {0, nil, "end"},
			{Calm - 1, failure, "start"}, {0, nil, ""}, {Calm - 1, failure, ""}, {Calm - 1, nil, ""}, {1, nil, "end"},
			{Calm, failure, "start"}, {0, nil, "end"},
		} {
			time.Sleep(step.after)
			out.Reset()
			trouble.Report(step.err)
			_, said, _ := strings.Cut(strings.TrimSpace(out.String()), "msg=")
			assert.Equal(t, step.says, strings.TrimSuffix(said, " error=failure"), "step %d", i)
			assert.Equal(t, errors.Is(step.err, failure), trouble.Active(), "step %d", i)
		}
	})
}
