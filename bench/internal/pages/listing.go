package pages

import (
	"context"
	"fmt"
	"html/template"
	"strings"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/bench/internal/peers"
	"github.com/gencache/gencache/bench/internal/report"
	"github.com/gencache/gencache/bench/internal/run"
)

const listed = 50

var cardTemplate = template.Must(template.New("").Parse(
	`<article><a href="/posts/{{.Slug}}">{{.Title}}</a> by {{.Author}}, {{.Stars}} stars<p>{{.Body}}</p></article>`))

// listing serves the latest posts. One query lists their ids and versions; their cards need another.
func listing(c run.Config, db *database, r *report.Report) error {
	store := newStore(gencache.Config{})
	defer store.Close()
	cache := peers.Must(gencache.New(store, "cards", gencache.Options[string]{}))
	posts, err := db.latest()
	if err != nil {
		return err
	}

	t := report.Table{
		Title:  fmt.Sprintf("A listing of %d records from PostgreSQL. Median time, and queries:", listed),
		Header: []string{"listing, hits", "`FetchMulti`", "queries", "`Fetch` per record", "queries", "no cache", "queries"},
	}
	for _, hits := range []int{0, 50, 90, 100} {
		var missing []gencache.Key
		for _, p := range posts[:listed*(100-hits)/100] {
			missing = append(missing, p.CacheKey())
		}
		served := func(name string, cards func([]post) ([]string, error)) *way {
			return &way{
				name:    name,
				prepare: func() error { return cache.Delete(ctx, missing...) },
				serve:   func(int) (string, error) { return db.listingPage(cards) },
			}
		}
		ways := []*way{
			served("FetchMulti", func(posts []post) ([]string, error) {
				cards, err := gencache.FetchMulti(ctx, cache, posts, post.CacheKey, db.cards)
				return cards.Values(), err
			}),
			served("Fetch", func(posts []post) ([]string, error) { return db.fetchEach(cache, posts) }),
			served("no cache", func(posts []post) (cards []string, err error) {
				err = db.cards(ctx, posts, func(_ post, card string) { cards = append(cards, card) })
				return cards, err
			}),
		}
		if err := race(c, c.Scaled(300), &db.queries, ways...); err != nil {
			return err
		}
		cells := []string{fmt.Sprintf("%d%%", hits)}
		for _, w := range ways {
			cells = append(cells, report.Time(w.quantile(0.5)), w.callsPerRequest())
		}
		t.Add(cells...)
	}
	r.Tables = append(r.Tables, t)
	return nil
}

func (d *database) latest() ([]post, error) {
	into := func(p *post) []any { return []any{&p.id, &p.updated} }
	return d.load(ctx, into, "SELECT id, updated_at FROM posts ORDER BY id DESC LIMIT $1", listed)
}

func (d *database) listingPage(cardsOf func([]post) ([]string, error)) (string, error) {
	posts, err := d.latest()
	if err != nil {
		return "", err
	}
	cards, err := cardsOf(posts)
	return strings.Join(cards, "\n"), err
}

func (d *database) fetchEach(cache *gencache.Cache[string], posts []post) (cards []string, err error) {
	for _, p := range posts {
		card, err := cache.Fetch(ctx, p.CacheKey(), func(ctx context.Context) (card string, err error) {
			err = d.cards(ctx, []post{p}, func(_ post, rendered string) { card = rendered })
			return card, err
		})
		if err != nil {
			return nil, err
		}
		cards = append(cards, card)
	}
	return cards, nil
}

// cards loads and renders posts with one query, the latest first.
func (d *database) cards(ctx context.Context, posts []post, put func(post, string)) error {
	ids := make([]int64, len(posts))
	for i, p := range posts {
		ids[i] = p.id
	}
	where, arg := "id = ANY($1)", any(ids)
	if len(ids) == 1 { // as a loader of one record would ask, which PostgreSQL plans only once
		where, arg = "id = $1", ids[0]
	}
	into := func(p *post) []any { return []any{&p.id, &p.updated, &p.title, &p.slug, &p.author, &p.body, &p.stars} }
	posts, err := d.load(ctx, into, `SELECT id, updated_at, title, slug, author, body,
		(SELECT avg(stars)::float8 FROM comments WHERE post_id = id) FROM posts WHERE `+where+` ORDER BY id DESC`, arg)
	if err != nil {
		return err
	}
	for _, p := range posts {
		var card strings.Builder
		fields := map[string]any{"Slug": p.slug, "Title": p.title, "Author": p.author, "Stars": p.stars, "Body": p.body}
		if err := cardTemplate.Execute(&card, fields); err != nil {
			return err
		}
		put(p, card.String())
	}
	return nil
}
