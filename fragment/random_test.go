package fragment_test

import (
	"context"
	"flag"
	"fmt"
	"html/template"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachetest"
	"github.com/gencache/gencache/fragment"
)

// This is the random-tree test of internal/engine/unfold, for what only fragments have. Each node of a site is a small
// random program, which runs once through the package and once through a plain imitation of it.

var seeds = flag.Uint64("seeds", 20, "how many random histories to run")

var variantNames = []string{"role", "theme", "device"}

// request is one value of each variant, in the order of variantNames, and a number that no other request has.
type request struct {
	variants [3]string
	number   string
}

type requestKey struct{}

func requestOf(ctx context.Context) request { return ctx.Value(requestKey{}).(request) }

// library is what a node's program calls.
type library interface {
	child(ctx context.Context, w io.Writer, node int)
	variant(ctx context.Context, name string) string
	token(ctx context.Context) string
	attach(ctx context.Context, slot, html string)
	attached(ctx context.Context, slot string) string
	hole(ctx context.Context, w io.Writer, node int)
	fetch(ctx context.Context, id int, load func(context.Context) string) string
}

type step func(ctx context.Context, w io.Writer, l library)

// randomSite is nodes whose children have higher numbers. A node shows a fact, which a touch of its scope changes.
type randomSite struct {
	random   *rand.Rand
	programs []step
	facts    []int
	loaders  int
	storable bool // no step keeps the fragments around it from being stored
	runs     atomic.Int64
}

func scopeOf(node int) gencache.Scope { return gencache.ScopeOf("node", node) }

func (s *randomSite) program(node, depth int) step {
	steps := make([]step, 1+s.random.IntN(4))
	for i := range steps {
		steps[i] = s.step(node, depth)
	}
	return func(ctx context.Context, w io.Writer, l library) {
		for _, step := range steps {
			step(ctx, w, l)
		}
	}
}

func (s *randomSite) step(node, depth int) step {
	r := s.random
	below := len(s.programs) - node - 1
	child, index := node+1+r.IntN(max(below, 1)), r.IntN(len(variantNames))
	name, slot, asset := variantNames[index], []string{"head", "foot"}[r.IntN(2)], fmt.Sprint("asset", r.IntN(4), ";")
	switch n := r.IntN(16); {
	case n < 5 && below > 0:
		return func(ctx context.Context, w io.Writer, l library) { l.child(ctx, w, child) }
	case n == 5 && below > 0:
		return func(ctx context.Context, w io.Writer, l library) { l.hole(ctx, w, child) }
	case n == 6:
		return func(ctx context.Context, w io.Writer, l library) { fmt.Fprint(w, name, "=", l.variant(ctx, name), ";") }
	case (n == 7 || n == 8) && depth < 2:
		branches := map[string]step{"a": s.program(node, depth+1), "b": s.program(node, depth+1)}
		return func(ctx context.Context, w io.Writer, l library) { branches[l.variant(ctx, name)](ctx, w, l) }
	case n == 9:
		return func(ctx context.Context, w io.Writer, l library) { fmt.Fprintf(w, `nonce="%s";`, l.token(ctx)) }
	case n == 10:
		return func(ctx context.Context, _ io.Writer, l library) { l.attach(ctx, slot, asset+l.token(ctx)+";") }
	case n == 11 && depth == 0:
		return func(ctx context.Context, w io.Writer, l library) { fmt.Fprint(w, l.attached(ctx, slot)) }
	case n == 12 && depth < 2 && (node < 0 || !s.storable):
		inner := s.program(node, depth+1)
		return func(ctx context.Context, w io.Writer, l library) {
			other := requestOf(ctx)
			other.variants[index] = "a"
			inner(context.WithValue(ctx, requestKey{}, other), w, l)
		}
	case n == 13 && depth < 2 && !s.storable:
		s.loaders++
		id := s.loaders
		inner := s.program(node, depth+1)
		return func(ctx context.Context, w io.Writer, l library) {
			fmt.Fprint(w, l.fetch(ctx, id, func(ctx context.Context) string {
				var out strings.Builder
				inner(ctx, &out, l)
				return out.String()
			}))
		}
	}
	return func(ctx context.Context, _ io.Writer, l library) { l.attach(ctx, slot, asset) }
}

func (s *randomSite) show(ctx context.Context, w io.Writer, l library, node int) {
	fmt.Fprint(w, node, "/", s.facts[node], "(")
	s.programs[node](ctx, w, l)
	fmt.Fprint(w, ")")
}

// plain imitates the package without a cache.
type plain struct {
	*randomSite
	request     request
	attachments map[string][]string
}

func (p *plain) child(ctx context.Context, w io.Writer, node int) { p.show(ctx, w, p, node) }

func (p *plain) variant(ctx context.Context, name string) string {
	return requestOf(ctx).variants[slices.Index(variantNames, name)]
}

func (p *plain) token(context.Context) string { return p.request.number }

func (p *plain) attach(_ context.Context, slot, html string) {
	if !slices.Contains(p.attachments[slot], html) {
		p.attachments[slot] = append(p.attachments[slot], html)
	}
}

func (p *plain) attached(_ context.Context, slot string) string { return "$" + slot }

// A hole has the context of Render, or in a loader that of its caller. The holes here do not rely on which.
func (p *plain) hole(ctx context.Context, w io.Writer, node int) {
	fmt.Fprint(w, "for ", p.request.number, ":")
	p.child(context.WithValue(ctx, requestKey{}, p.request), w, node)
}

func (p *plain) fetch(ctx context.Context, _ int, load func(context.Context) string) string {
	return load(ctx)
}

func (s *randomSite) uncached(r request, page step) string {
	p := &plain{s, r, map[string][]string{}}
	var out strings.Builder
	page(context.WithValue(context.Background(), requestKey{}, r), &out, p)
	return strings.NewReplacer("$head", strings.Join(p.attachments["head"], ""), "$foot", strings.Join(p.attachments["foot"], "")).Replace(out.String())
}

// process shows a random site through the package.
type process struct {
	t        *testing.T
	store    *gencache.Store
	pages    *fragment.Renderer
	other    *gencache.Cache[string]
	partials []*fragment.Partial[int]
}

type firstRequestKey struct{}

func (s *randomSite) start(t *testing.T, config gencache.Config, remote gencache.Remote) *process {
	config.Logger = slog.New(slog.DiscardHandler)
	p := &process{t: t, store: newStore(t, config)}
	o := fragment.Options{
		Version: "1", Remote: remote, Variants: functions{},
		Tokens: functions{"nonce": func(ctx context.Context) string { return requestOf(ctx).number }},
		Holes: holes{"node": func(ctx context.Context, w io.Writer, arg string) error {
			r := ctx.Value(firstRequestKey{}).(request)
			fmt.Fprint(w, "for ", r.number, ":")
			p.child(context.WithValue(ctx, requestKey{}, r), w, len(arg))
			return nil
		}},
	}
	for i, name := range variantNames {
		o.Variants[name] = func(ctx context.Context) string { return requestOf(ctx).variants[i] }
	}
	var err error
	p.pages, err = fragment.New(p.store, "pages", o)
	require.NoError(t, err)
	p.other, err = gencache.New(p.store, "other", gencache.Options[string]{Remote: remote})
	require.NoError(t, err)
	for i := range 3 {
		p.partials = append(p.partials, &fragment.Partial[int]{
			Name: fmt.Sprint("partial", i),
			Key:  func(node int) gencache.Key { return gencache.RecordKey("node", node) },
			Body: func(ctx context.Context, w io.Writer, node int) error {
				s.runs.Add(1)
				time.Sleep(time.Microsecond) // lets concurrent calls meet
				gencache.DependOn(ctx, scopeOf(node))
				s.show(ctx, w, p, node)
				return nil
			},
		})
	}
	return p
}

func (p *process) child(ctx context.Context, w io.Writer, node int) {
	assert.NoError(p.t, p.partials[node%len(p.partials)].Render(ctx, w, node))
}

func (p *process) variant(ctx context.Context, name string) string {
	return fragment.Variant(ctx, name)
}

func (p *process) token(ctx context.Context) string { return fragment.Token(ctx, "nonce") }

func (p *process) attach(ctx context.Context, slot, html string) {
	fragment.Attach(ctx, slot, template.HTML(html))
}

func (p *process) attached(ctx context.Context, slot string) string {
	return string(fragment.Attached(ctx, slot))
}

func (p *process) hole(ctx context.Context, w io.Writer, node int) {
	fmt.Fprint(w, fragment.Hole(ctx, "node", strings.Repeat("x", node)))
}

func (p *process) fetch(ctx context.Context, id int, load func(context.Context) string) string {
	html, err := p.other.Fetch(ctx, gencache.NewKey(id), func(ctx context.Context) (string, error) { return load(ctx), nil })
	assert.NoError(p.t, err)
	return html
}

func (p *process) render(ctx context.Context, r request, page step) string {
	var out strings.Builder
	ctx = context.WithValue(context.WithValue(ctx, requestKey{}, r), firstRequestKey{}, r)
	assert.NoError(p.t, p.pages.Render(ctx, &out, func(ctx context.Context, w io.Writer) error {
		page(ctx, w, p)
		return nil
	}))
	return out.String()
}

// A failure names its seed, which -run repeats.
func TestRandomTreesWithVariantsAttachmentsAndTokensEqualTheUncachedRender(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				// A store's timers keep the clock running, so the bubble would not notice by itself.
				defer time.AfterFunc(time.Hour, func() { panic(t.Name() + ": deadlock") }).Stop()
				runHistory(t, seed)
			})
		})
	}
}

func runHistory(t *testing.T, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 1))
	nodes := 4 + random.IntN(12)
	s := &randomSite{random: random, programs: make([]step, nodes), facts: make([]int, nodes), storable: seed%2 == 0}
	for node := range nodes {
		s.programs[node] = s.program(node, 0)
	}
	config, remote := gencache.Config{Log: cachetest.NewLog()}, cachetest.NewRemote()
	if seed%5 == 4 {
		config.MaxBytes = 16 << 10 // evicts all the time
	}
	processes := []*process{s.start(t, config, remote), s.start(t, config, remote)}
	if seed%3 == 0 {
		processes = []*process{s.start(t, gencache.Config{MaxBytes: config.MaxBytes}, nil)}
	}
	anyProcess := func() *process { return processes[random.IntN(len(processes))] }
	requests := 0
	newRequest := func() (r request) {
		for i := range r.variants {
			r.variants[i] = []string{"a", "b"}[random.IntN(2)]
		}
		requests++
		r.number = fmt.Sprint("n+", requests)
		return r
	}

	for turn := range 50 {
		switch node, n := random.IntN(nodes), random.IntN(10); {
		case n < 3:
			s.programs[node] = s.program(node, 0) // it may now read other variants
			fallthrough
		case n < 5:
			s.facts[node]++
			require.NoError(t, anyProcess().store.Touch(t.Context(), scopeOf(node)))
		case n == 5:
			remote.Flush()
		}
		for _, p := range processes {
			require.NoError(t, p.store.Sync(t.Context()))
		}

		content := s.program(-1, 0)
		page := func(ctx context.Context, w io.Writer, l library) {
			fmt.Fprint(w, l.attached(ctx, "head"), "|")
			content(ctx, w, l)
			fmt.Fprint(w, "|", l.attached(ctx, "foot"))
		}
		var wg sync.WaitGroup
		var last request
		for range 1 + random.IntN(4) {
			p, r := anyProcess(), newRequest()
			last = r
			ctx := t.Context()
			if random.IntN(4) == 0 {
				ctx = gencache.Verify(ctx)
			}
			wg.Go(func() { assert.Equal(t, s.uncached(r, page), p.render(ctx, r, page), "turn %d", turn) })
		}
		wg.Wait()
		for _, p := range processes {
			assert.Zero(t, p.store.Stats().Caches["pages"].Mismatches, "turn %d", turn)
		}

		if s.storable && config.MaxBytes == 0 {
			p := anyProcess()
			p.render(t.Context(), last, page)
			last.number = "again"
			runs := s.runs.Load()
			assert.Equal(t, s.uncached(last, page), p.render(t.Context(), last, page), "turn %d", turn)
			assert.Equal(t, runs, s.runs.Load(), "turn %d: what was just shown is cached", turn)
		}
		if t.Failed() {
			return
		}
	}
}
