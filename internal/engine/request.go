package engine

import "context"

// request is all that the engine keeps in a context, so that a hit looks for one value. It never changes, and is
// nil for a plain context.
type request struct {
	frame  *Frame
	bypass bool
	trace  func(Event)
}

type requestKey struct{}

func requestOf(ctx context.Context) *request {
	r, _ := ctx.Value(requestKey{}).(*request)
	return r
}

// amend returns ctx with a changed copy of its request.
func amend(ctx context.Context, change func(*request)) context.Context {
	var r request
	if old := requestOf(ctx); old != nil {
		r = *old
	}
	change(&r)
	return context.WithValue(ctx, requestKey{}, &r)
}

func (r *request) bypassed() bool { return r != nil && r.bypass }

func (r *request) tracing() bool { return r != nil && r.trace != nil }

// Bypass returns a context in which reads miss and nothing is stored or shared.
func Bypass(ctx context.Context) context.Context {
	return amend(ctx, func(r *request) { r.bypass = true })
}

// WithTrace returns a context that reports to f, after any function that it reported to before.
func WithTrace(ctx context.Context, f func(Event)) context.Context {
	return amend(ctx, func(r *request) {
		outer := r.trace
		r.trace = f
		if outer != nil {
			r.trace = func(e Event) {
				outer(e)
				f(e)
			}
		}
	})
}

// FrameOf returns the frame of the innermost load that is still running under ctx, or nil.
func FrameOf(ctx context.Context) *Frame {
	if r := requestOf(ctx); r != nil {
		return r.frame.running()
	}
	return nil
}

// Setting is how a context makes a cache behave. Work that was asked for under one must not be done under another.
type Setting struct {
	frame  *Frame
	bypass bool
}

// SettingOf returns the setting of ctx.
func SettingOf(ctx context.Context) Setting {
	if r := requestOf(ctx); r != nil {
		return Setting{r.frame, r.bypass}
	}
	return Setting{}
}
