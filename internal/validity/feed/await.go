package feed

import (
	"context"
	"fmt"
	"time"

	"github.com/gencache/gencache/internal/task"
)

// SchemaWindow is how long a comparison of the catalog holds, and so how long a change from outside can go unseen.
const SchemaWindow = time.Second

// AwaitCheck returns nil once the table has every touch that was committed before a check which meets n.
func (f *Feed) AwaitCheck(ctx context.Context, n Need) (waited time.Duration, err error) {
	f.Cost.Callers.Add(1)
	return f.awaitCounted(ctx, f.checks, n)
}

// AwaitWindow is AwaitCheck for one that began at most window ago. It starts the next check before that one runs out,
// so that a busy process seldom waits.
func (f *Feed) AwaitWindow(ctx context.Context, window time.Duration) (waited time.Duration, err error) {
	now := f.Clock.Now()
	f.checks.runAhead(now.Add(-window * 3 / 4))
	return f.AwaitCheck(ctx, Need{Since: now.Add(-window)})
}

// AwaitSchema returns nil once the table has the touches of every change to the catalog that is older than
// SchemaWindow, or that this process has made. The log is a Checker.
func (f *Feed) AwaitSchema(ctx context.Context) (waited time.Duration, err error) {
	now := f.Clock.Now()
	f.comparisons.runAhead(now.Add(-SchemaWindow * 3 / 4))
	return f.awaitCounted(ctx, f.comparisons, Need{Since: now.Add(-SchemaWindow)})
}

// AwaitOwnWrites brings the touches of this process's writes, if no check has tried to. It is called before a load,
// whose value they would otherwise outdate although it includes them. A failure costs only that miss.
func (f *Feed) AwaitOwnWrites(ctx context.Context) {
	for _, s := range [...]*sharedCall{f.comparisons, f.checks} {
		if s.attempted.Load() < s.writes() {
			_, _ = f.awaitCounted(ctx, s, Need{})
		}
	}
}

// CheckNow returns once the table has every touch that was committed before the call. It is quicker than Sync, because it
// does not compare the catalog. The log is a Checker.
func (f *Feed) CheckNow(ctx context.Context) error {
	if f.slowReads.silent() {
		return errSilent
	}
	return f.checks.awaitNew(ctx)
}

// Sync returns once every touch that the log acknowledged before the call has been applied.
func (f *Feed) Sync(ctx context.Context) error {
	if f.Log == nil {
		return nil
	}
	if err := f.sync(ctx); err != nil {
		return fmt.Errorf("gencache: reading the touch log: %w", err)
	}
	return nil
}

func (f *Feed) sync(ctx context.Context) error {
	if f.slowReads.silent() {
		return errSilent
	}
	// Unsent touches hold here already, and this is only a good moment to send them.
	if f.hasUnsent() && !f.slowAppends.silent() && !f.mustDeferWrites() {
		_, _ = task.Await(ctx, f.Group, func() (struct{}, error) {
			f.flush(f.Group.Context())
			return struct{}{}, nil
		})
	}
	if f.Checker == nil {
		return f.checks.awaitNew(ctx)
	}
	if err := f.comparisons.awaitNew(ctx); err != nil {
		return err
	}
	// The changes hold already. With numbers, the values that are loaded next can also be shared.
	if f.Table.Unnumbered() > 0 && !f.mustDeferWrites() {
		_, _ = f.numbering.await(ctx, Need{After: Now()})
	}
	return nil
}
