package outage

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gencache/gencache/internal/task"
)

func TestAFlappingOutageEndsOnceTheServerIsStable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		monitor := Monitor{Logger: slog.New(slog.NewTextHandler(&out, nil)), Start: "start", End: "end"}
		failure := errors.New("failure")
		for i, step := range []struct {
			after time.Duration
			err   error
			says  string
		}{
			{0, nil, ""}, {0, task.ErrClosed, ""},
			{0, failure, "start"}, {time.Hour, failure, ""}, {0, nil, "end"},
			{Stable - 1, failure, "start"}, {0, nil, ""}, {Stable - 1, failure, ""}, {Stable - 1, nil, ""}, {1, nil, "end"},
			{Stable, failure, "start"}, {0, nil, "end"},
		} {
			time.Sleep(step.after)
			out.Reset()
			monitor.Report(step.err)
			_, said, _ := strings.Cut(strings.TrimSpace(out.String()), "msg=")
			assert.Equal(t, step.says, strings.TrimSuffix(said, " error=failure"), "step %d", i)
			assert.Equal(t, errors.Is(step.err, failure), monitor.Failing(), "step %d", i)
		}
	})
}

func TestAProgramHasTimeToSetItsServerUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		logger := slog.New(slog.NewTextHandler(&out, nil))
		prompt := Monitor{Logger: logger, Start: "start", End: "end"}
		forgetful := Monitor{Logger: logger, Start: "start", End: "end"}
		missing := errors.Join(NotSetUp("no tables"))

		prompt.Report(missing)
		forgetful.Report(missing)
		assert.True(t, prompt.Failing())
		time.Sleep(setUpTime - 1)
		prompt.Report(nil)
		forgetful.Report(missing)
		assert.False(t, prompt.Failing())
		assert.Empty(t, out.String())

		time.Sleep(time.Nanosecond)
		forgetful.Report(missing)
		assert.Contains(t, out.String(), `msg=start error="no tables"`)
	})
}
