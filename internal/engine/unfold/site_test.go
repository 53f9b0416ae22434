package unfold_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/fragment"
	"github.com/gencache/gencache/internal/engine"
	"github.com/gencache/gencache/tree"
)

// site is the data under test: a graph of named nodes. A node shows as its label, then its children in brackets.
type site struct {
	// Optional hooks, set while nothing renders.
	key        func(p *process, name string) gencache.Key
	onChildren func(ctx context.Context, p *process, missed []string) error
	onBuild    func(ctx context.Context, p *process, name string) (suffix string, err error)

	mu       sync.Mutex
	children map[string][]string
	versions map[string]int
	expanded [][]string
	built    []string
}

// newSite reads lines such as "a: b c", which gives a the children b and c.
func newSite(lines ...string) *site {
	s := &site{children: map[string][]string{}, versions: map[string]int{}}
	for _, line := range lines {
		name, children, _ := strings.Cut(line, ":")
		s.children[name] = strings.Fields(children)
	}
	return s
}

// newBlog returns "site", with the posts "p0" and on, which have the comments "p0c0" and on.
func newBlog(posts, comments int) *site {
	s := newSite()
	for i := range posts {
		post := fmt.Sprint("p", i)
		s.children["site"] = append(s.children["site"], post)
		for j := range comments {
			s.children[post] = append(s.children[post], fmt.Sprint(post, "c", j))
		}
	}
	return s
}

// edit gives a node and its ancestors new versions.
func (s *site) edit(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for todo, seen := []string{name}, map[string]bool{name: true}; len(todo) > 0; todo = todo[1:] {
		s.versions[todo[0]]++
		for parent, children := range s.children {
			if !seen[parent] && slices.Contains(children, todo[0]) {
				seen[parent], todo = true, append(todo, parent)
			}
		}
	}
}

func (s *site) version(name string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.versions[name]
}

func (s *site) label(name string) string { return fmt.Sprint(name, "@", s.version(name)) }

// plain renders without the library. suffix stands for onBuild, and may be nil.
func (s *site) plain(suffix func(name string) string, names ...string) string {
	var out strings.Builder
	for _, name := range names {
		out.WriteString(s.label(name))
		if suffix != nil {
			out.WriteString(suffix(name))
		}
		out.WriteString("(" + s.plain(suffix, s.children[name]...) + ")")
	}
	return out.String()
}

// work returns the levels that were expanded and the nodes that were built since it was last called.
func (s *site) work() (expanded [][]string, built []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	expanded, built, s.expanded, s.built = s.expanded, s.built, nil, nil
	return expanded, built
}

func (s *site) rebuilt() []string {
	_, built := s.work()
	return built
}

// process is one store that shows a site.
type process struct {
	*site
	store *gencache.Store
	notes *gencache.Cache[string] // another cache, for hooks
	show  func(ctx context.Context, roots ...string) (string, error)
}

func (p *process) keyOf(name string) gencache.Key {
	if p.key != nil {
		return p.key(p, name)
	}
	return p.recordKey(name)
}

func (p *process) recordKey(name string) gencache.Key {
	return gencache.RecordKey("node", name).Version(p.version(name))
}

func (p *process) expand(ctx context.Context, missed []string) ([][]string, error) {
	p.mu.Lock()
	p.expanded = append(p.expanded, slices.Clone(missed))
	lists := make([][]string, len(missed))
	for i, name := range missed {
		lists[i] = p.children[name]
	}
	p.mu.Unlock()
	if p.onChildren != nil {
		return lists, p.onChildren(ctx, p, missed)
	}
	return lists, nil
}

func (p *process) build(ctx context.Context, name string) (suffixed string, err error) {
	p.mu.Lock()
	p.built = append(p.built, name)
	p.mu.Unlock()
	var suffix string
	if p.onBuild != nil {
		suffix, err = p.onBuild(ctx, p, name)
	}
	return p.label(name) + suffix, err
}

func (p *process) mustShow(t testing.TB, roots ...string) string {
	t.Helper()
	out, err := p.show(t.Context(), roots...)
	require.NoError(t, err)
	return out
}

// setup is the settings of a process.
type setup struct {
	gencache.Config
	remote gencache.Remote
	ttl    time.Duration
}

// front is one of the two packages that are built on a walk.
type front func(t testing.TB, p *process, o setup)

var fronts = []struct {
	name string
	front
}{{"tree", asTree}, {"fragment", asFragments}}

func (f front) start(t testing.TB, s *site, o setup) *process {
	t.Helper()
	o.Logger = slog.New(slog.DiscardHandler)
	store, err := gencache.NewStore(o.Config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = store.Close() })
	p := &process{site: s, store: store}
	p.notes, err = gencache.New(store, "notes", gencache.Options[string]{})
	require.NoError(t, err)
	f(t, p, o)
	return p
}

func asTree(t testing.TB, p *process, o setup) {
	cache, err := gencache.New(p.store, "nodes", gencache.Options[string]{Remote: o.remote, TTL: o.ttl})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, (*engine.Cache[string])(cache).Check()) })
	nodes := tree.Tree[string, string]{
		Key:      p.keyOf,
		Children: p.expand,
		Build: func(ctx context.Context, name string, children []string) (string, error) {
			label, err := p.build(ctx, name)
			return label + "(" + strings.Join(children, "") + ")", err
		},
	}
	p.show = func(ctx context.Context, roots ...string) (string, error) {
		values, err := nodes.Resolve(ctx, cache, roots...)
		return strings.Join(values, ""), err
	}
}

func asFragments(t testing.TB, p *process, o setup) {
	renderer, err := fragment.New(p.store, "nodes", fragment.Options{Version: "1", Remote: o.remote, TTL: o.ttl})
	require.NoError(t, err)
	type row struct {
		name     string
		children []string
	}
	partial := &fragment.Partial[row]{Name: "node", Key: func(r row) gencache.Key { return p.keyOf(r.name) }}
	each := func(ctx context.Context, w io.Writer, names []string) error {
		for _, name := range names {
			if err := partial.Render(ctx, w, row{name: name}); err != nil {
				return err
			}
		}
		return nil
	}
	partial.Preload = func(ctx context.Context, missed []row) error {
		names := make([]string, len(missed))
		for i, r := range missed {
			names[i] = r.name
		}
		lists, err := p.expand(ctx, names)
		for i := range missed {
			missed[i].children = lists[i]
		}
		return err
	}
	partial.Body = func(ctx context.Context, w io.Writer, r row) error {
		label, err := p.build(ctx, r.name)
		if err != nil {
			return err
		}
		fmt.Fprint(w, label, "(")
		defer fmt.Fprint(w, ")")
		return each(ctx, w, r.children)
	}
	p.show = func(ctx context.Context, roots ...string) (string, error) {
		var out strings.Builder
		err := renderer.Render(ctx, &out, func(ctx context.Context, w io.Writer) error { return each(ctx, w, roots) })
		return out.String(), err
	}
}

// onBoth runs a test through each front, in a synctest bubble, where a deadlock is a failure.
func onBoth(t *testing.T, test func(t *testing.T, f front)) {
	t.Helper()
	for _, f := range fronts {
		t.Run(f.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				// A store's timers keep the clock running, so the bubble would not notice by itself.
				defer time.AfterFunc(3*time.Hour, func() { panic(t.Name() + ": deadlock") }).Stop()
				test(t, f.front)
			})
		})
	}
}

// at returns an onBuild hook that calls do for one node.
func at(node string, do func(ctx context.Context, p *process) error) func(context.Context, *process, string) (string, error) {
	return func(ctx context.Context, p *process, name string) (string, error) {
		if name == node {
			return "", do(ctx, p)
		}
		return "", nil
	}
}
