package simulation

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/tree"
)

// The loaders of a random world give another value every time, so it cannot tell whether an alarm is deserved. A shop
// is a small application on the same processes and links, whose values follow from its database. While its writer
// announces every change, verification must raise no alarm. Then the writer forgets one, and that must be found.

const (
	products = 4
	shopDay  = 10 * maxLag
)

type shop struct {
	*world
	stores []*storefront

	// Each row counts its changes.
	prices  [products]atomic.Int64 // announced by Touch
	stock   [products]atomic.Int64 // announced by Delete
	names   [products]atomic.Int64 // the count is the version in the key
	weather atomic.Int64           // never announced; only a TTL keeps it fresh

	forgotten atomic.Bool // the last product's price has changed without a touch
	alarms    atomic.Int64
}

// storefront is the shop's caches in one process.
type storefront struct {
	*shop
	*process
	priceCache, stockCache, nameCache, weatherCache *gencache.Cache[int64]
	priceBatcher                                    *gencache.Batcher[int, int64]
	pageCache                                       *gencache.Cache[string]
}

func shopSettings(rnd random) settings {
	return settings{
		Processes: oneOf(rnd, 1, 2, 3), Log: true, MaxBytes: 256 << 10, Latency: oneOf(rnd, 0, maxLatency),
		VerifyRate: oneOf(rnd, 0.3, 1),
	}
}

func runShop(w *world, seen tally) {
	s, rnd := &shop{world: w}, newRandom(w.seed, 5)
	shared := [...]bool{rnd.oneIn(2), rnd.oneIn(2), rnd.oneIn(2)}
	for _, h := range w.hosts {
		s.stores = append(s.stores, s.open(h, shared))
	}
	s.trade()
	for _, h := range w.hosts {
		w.heal(h)
	}
	time.Sleep(drainTime)
	s.readEverywhere(gencache.Verify(context.Background()))
	s.forget(rnd.oneIn(2))
	s.forgetVersion()
	s.forgetUser()
	for _, h := range w.hosts {
		w.close(h.process)
	}
	seen["operations"] += int(w.calls.Load())
	seen["forgotten touches found"] += int(s.alarms.Load())
}

// open makes the caches of h's process. shared says which of them use the remote.
func (s *shop) open(h *host, shared [3]bool) *storefront {
	remoteIf := func(shared bool) gencache.Remote {
		if shared {
			return h.remote
		}
		return nil
	}
	numbers := func(name string, shared bool, ttl time.Duration) *gencache.Cache[int64] {
		c, err := gencache.New(h.process.store, name, gencache.Options[int64]{Remote: remoteIf(shared), TTL: ttl})
		must(err)
		return c
	}
	f := &storefront{
		shop: s, process: h.process, priceCache: numbers("prices", shared[0], 0), stockCache: numbers("stock", shared[0], 0),
		nameCache: numbers("names", shared[0], 0), weatherCache: numbers("weather", shared[1], 4*maxLag),
	}
	var err error
	f.pageCache, err = gencache.New(f.store, "pages", gencache.Options[string]{Remote: remoteIf(shared[2])})
	must(err)
	f.priceBatcher, err = gencache.NewBatcher(f.priceCache, productKey, s.loadPrices, gencache.BatchOptions{})
	must(err)
	f.store.Observe(gencache.Observer{Event: s.checkAlarm})
	return f
}

func (s *shop) checkAlarm(_ context.Context, e gencache.Event) {
	if e.Kind != gencache.EventMismatch {
		return
	}
	s.alarms.Add(1)
	s.expect(s.forgotten.Load(), "an alarm in a correct program: %v in %s, %+v", e.Key, e.Cache, e.Mismatch)
	s.expect(e.Cache == "prices" && e.Key == productKey(products-1) || e.Cache == "names" && (e.Key == signKey || e.Key == basketKey),
		"an alarm that does not name the innermost wrong value: %v in %s", e.Key, e.Cache)
}

func productKey(id int) gencache.Key { return gencache.RecordKey("product", id) }

func priceScope(id int) gencache.Scope { return gencache.ScopeOf("price", id) }

// query reads a row, and takes a while to bring it back.
func query(row *atomic.Int64) func(context.Context) (int64, error) {
	return func(context.Context) (int64, error) {
		defer time.Sleep(time.Millisecond)
		return row.Load(), nil
	}
}

func (s *shop) loadPrices(ctx context.Context, ids []int, put func(int, int64)) error {
	for _, id := range ids {
		gencache.DependOn(gencache.ForKey(ctx, productKey(id)), priceScope(id))
		put(id, s.prices[id].Load())
	}
	time.Sleep(time.Millisecond)
	return nil
}

// page shows the prices of a product and of all that follow it. The first page shows the weather too.
func (f *storefront) page(ctx context.Context, id int) {
	_, err := tree.Tree[int, string]{
		Key: productKey,
		Children: func(_ context.Context, ids []int) ([][]int, error) {
			children := make([][]int, len(ids))
			for i, id := range ids {
				if id+1 < products {
					children[i] = []int{id + 1}
				}
			}
			return children, nil
		},
		Build: func(ctx context.Context, id int, children []string) (string, error) {
			var weather int64
			price, err := f.priceBatcher.Fetch(ctx, id)
			if id == 0 && err == nil {
				weather, err = f.weatherCache.Fetch(ctx, productKey(0), query(&f.weather))
			}
			return fmt.Sprint(price, weather, children), err
		},
	}.Resolve(ctx, f.pageCache, id)
	must(err)
}

// visit reads all that there is about one product.
func (f *storefront) visit(ctx context.Context, id int) {
	f.calls.Add(4)
	f.page(ctx, id)
	_, err := gencache.FetchMulti(ctx, f.priceCache, []int{id, 0}, productKey, f.loadPrices)
	must(err)
	_, err = f.stockCache.Fetch(ctx, productKey(id), query(&f.stock[id]))
	must(err)
	_, err = f.nameCache.Fetch(ctx, productKey(id).Version(f.names[id].Load()), query(&f.names[id]))
	must(err)
}

func (s *shop) readEverywhere(ctx context.Context) {
	for _, f := range s.stores {
		for id := range products {
			f.visit(ctx, id)
		}
	}
}

// trade runs readers, a writer and faults for a while.
func (s *shop) trade() {
	var all sync.WaitGroup
	repeat := func(stream uint64, pause time.Duration, step func(random)) {
		all.Go(func() {
			for rnd := newRandom(s.seed, stream); s.clock() < shopDay; time.Sleep(rnd.upTo(pause)) {
				step(rnd)
			}
		})
	}
	for i, f := range s.stores {
		repeat(10+uint64(i), maxLag/4, func(rnd random) { f.visit(context.Background(), rnd.IntN(products)) })
	}
	repeat(6, maxLag/2, s.write)
	repeat(7, maxLag, s.injectFault)
	all.Wait()
}

// write commits a change, and announces it from the first process a little later.
func (s *shop) write(rnd random) {
	ctx, f, id, delay := context.Background(), s.stores[0], rnd.IntN(products), rnd.upTo(maxLag*3/4)
	s.weather.Add(1)
	switch rnd.IntN(3) {
	case 0:
		s.prices[id].Add(1)
		time.Sleep(delay)
		must(f.store.Touch(ctx, priceScope(id)))
	case 1:
		s.stock[id].Add(1)
		time.Sleep(delay)
		must(f.stockCache.Delete(ctx, productKey(id)))
	default:
		s.names[id].Add(1)
	}
}

// injectFault spares the writer's link to the log. A touch that arrives after MaxLag deserves its alarm.
func (s *shop) injectFault(rnd random) {
	t, h := &injector{world: s.world, random: rnd}, oneOf(rnd, s.hosts...)
	switch n := rnd.IntN(8); {
	case n < 3 && h != s.hosts[0]:
		t.setLog(h, t.badCondition())
	case n == 3:
		t.setRemote(h, t.badCondition())
	case n == 4:
		t.loseLog(h)
	case n == 5:
		t.flushRemote(h)
	default:
		t.heal(h)
	}
}

// forget changes a price without a touch. It must be found at once under Verify, and otherwise soon after MaxLag.
func (s *shop) forget(underVerify bool) {
	ctx, id := context.Background(), products-1
	must(s.stores[0].store.Touch(ctx, priceScope(id))) // so that every page that holds the price is new, like the price
	time.Sleep(deliveryTime)
	s.readEverywhere(ctx)
	s.forgotten.Store(true)
	want := s.prices[id].Add(1)
	if underVerify {
		s.stores[len(s.stores)-1].page(gencache.Verify(ctx), 0)
	}
	for end := s.clock() + 20*maxLag; !underVerify && s.alarms.Load() == 0 && s.clock() < end; time.Sleep(maxLag / 4) {
		s.readEverywhere(ctx)
	}
	s.expect(s.alarms.Load() > 0, "a forgotten touch was not found")

	time.Sleep(deliveryTime)
	for _, f := range s.stores {
		price, found := f.priceCache.Get(ctx, productKey(id))
		s.expect(!found || price == want, "%s still has a value that was found to be wrong", f.name)
		page, found := f.pageCache.Get(ctx, productKey(id))
		s.expect(!found || page == fmt.Sprint(want, 0, []string{}), "%s still has a page that was built from a wrong value", f.name)
	}
}

// signKey has a version that its writer never changes.
var signKey = gencache.RecordKey("sign", 1).Version(1)

// forgetVersion changes a value that has no scope. Removing it outdates nothing, so the page around it differs too, and
// must not be blamed.
func (s *shop) forgetVersion() {
	f, row := s.stores[0], new(atomic.Int64)
	read := func(ctx context.Context) {
		_, err := f.pageCache.Fetch(ctx, signKey, func(ctx context.Context) (string, error) {
			name, err := f.nameCache.Fetch(ctx, signKey, query(row))
			return fmt.Sprint(name), err
		})
		must(err)
	}
	read(context.Background())
	before := s.alarms.Load()
	row.Add(1)
	read(gencache.Verify(context.Background()))
	s.expect(s.alarms.Load() == before+1, "a forgotten version raised %d alarms", s.alarms.Load()-before)
}

// basketKey lacks the customer.
var basketKey = gencache.NewKey("basket")

// forgetUser has two customers share a key. The first comes back in between, and finds the value right.
func (s *shop) forgetUser() {
	before := s.alarms.Load()
	for end := s.clock() + 20*maxLag; s.alarms.Load() == before && s.clock() < end; time.Sleep(maxLag / 10) {
		for _, customer := range []int64{1, 1, 1, 1, 1, 1, 1, 1, 2} {
			_, err := s.stores[0].nameCache.Fetch(context.Background(), basketKey, func(context.Context) (int64, error) { return customer, nil })
			must(err)
		}
	}
	s.expect(s.alarms.Load() > before, "a key without its customer was not found")
}
