package track

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqltext"
	"github.com/gencache/gencache/internal/validity/deps"
	"github.com/gencache/gencache/internal/validity/touch"
)

const everyColumn = "id x s u n note"

func TestAColumnCountsIfTheQueryMayReadIt(t *testing.T) {
	common := map[string]string{
		`SELECT count(*) FROM a`:                          "",
		`SELECT count(*) AS a FROM a`:                     "",
		`SELECT n * 2 FROM a WHERE "x" = 1 ORDER BY a.ID`: "id x n",
		`SELECT b.* FROM a JOIN b USING (x)`:              "x",
		`SELECT * FROM (SELECT n FROM a) d`:               "n",
		`SELECT * FROM b WHERE 1 IN (SELECT n FROM a)`:    "n",
		`SELECT * FROM b UNION SELECT n FROM a`:           "n",
		`SELECT * FROM a`:                                 everyColumn,
		`SELECT DISTINCT *, 1 FROM b, (c JOIN a ON 1)`:    everyColumn,
		`SELECT p.* FROM a AS p`:                          everyColumn,
		`SELECT count(home.a.*) FROM a`:                   everyColumn,
		`SELECT offset.* FROM a offset`:                   everyColumn,
		`SELECT 1 FROM a NATURAL JOIN b`:                  everyColumn,
		`SELECT q FROM a p (q)`:                           everyColumn,
		`SELECT j.* FROM (a JOIN b ON 1) j`:               everyColumn,
		`TABLE a`:                                         everyColumn,
		`SELECT 1 FROM v`:                                 everyColumn,
	}
	for syntax, own := range map[sqltext.Syntax]map[string]string{
		pg: {
			`SELECT to_json(p) FROM a p`:       everyColumn,
			`SELECT 1 FROM a WHERE a IS NULL`:  everyColumn,
			`SELECT p.to_json FROM a p`:        everyColumn,
			`SELECT p FROM a * p`:              everyColumn,
			`SELECT p FROM ONLY (a) p`:         everyColumn,
			`TABLE ONLY a`:                     everyColumn,
			`SELECT DISTINCT ON (x) * FROM a`:  everyColumn,
			`SELECT @n FROM a`:                 "n",
			`SELECT to_json(b), a.n FROM a, b`: "n",
		},
		mySQL:  {`SELECT _rowid FROM a`: everyColumn, `SELECT p.* FROM a PARTITION (q) p`: everyColumn, `SELECT nöte FROM a`: everyColumn},
		sqlite: {`SELECT 1 IN a`: everyColumn, `SELECT a.'n' FROM a`: "n", `SELECT 'p'.* FROM a 'p'`: everyColumn},
	} {
		w := newWorld(t, syntax)
		w.addView("v", `SELECT n FROM a`)
		for _, cases := range []map[string]string{common, own} {
			for text, want := range cases {
				assert.Equal(t, want, w.columns("a", text), "%s in syntax %d", text, syntax)
			}
		}
	}
}

func TestANarrowedMentionDependsOnItsRowsAndOnWideTouches(t *testing.T) {
	w := newWorld(t, pg)
	collector, err := w.declare(`SELECT n FROM a WHERE x = $1`, 7)
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"sql:", "sql:a/*", "sql:a/x=*", "sql:a/x=7"}, collector.SoFar().Scopes.AllNames())
	proof := w.plan(`SELECT n FROM a WHERE x = $1`).narrowed[0].proofs[0]
	assert.Equal(t, touch.Rows|catalog.Bit(1)|catalog.Bit(4), proof.scope("7").Columns)
}

func TestGeneratedIgnoredAndNewColumns(t *testing.T) {
	w := newWorld(t, mySQL)
	a := w.table("a")
	a.Watch.Ignore = []string{"note"}
	a.Columns = append(a.Columns,
		catalog.Column{Name: "twice", Virtual: true, Generated: "2 * n", Inputs: []string{"n"}},
		catalog.Column{Name: "late", Virtual: true, Generated: "n < now()", Inputs: []string{"n"}},
		catalog.Column{Name: "early", Virtual: true, Generated: "NOT late", Inputs: []string{"n"}},
		catalog.Column{Name: "added"})
	assert.Equal(t, "n", w.columns("a", `SELECT twice FROM a`))
	assert.ErrorContains(t, w.plan(`SELECT late FROM a`).Err, `"now"`)
	assert.ErrorContains(t, w.plan(`SELECT early FROM a`).Err, `"now"`)
	assert.ErrorIs(t, w.plan(`SELECT added FROM a`).Err, ErrUnwatched)

	assert.Equal(t, "n", w.columns("a", `SELECT n, note FROM a`))
	for text, unproven := range map[string]bool{`SELECT n, note FROM a`: true, `SELECT n FROM a`: false} {
		collector, err := w.declare(text)
		require.NoError(t, err)
		assert.Equal(t, unproven, strings.Contains(strings.Join(collector.SoFar().Scopes.AllNames(), " "), touch.Unproven), text)
	}
}

func TestSystemColumnsAreNotTracked(t *testing.T) {
	assert.ErrorContains(t, newWorld(t, pg).plan(`SELECT a.xmin FROM a`).Err, "xmin")
	w := newWorld(t, sqlite)
	w.table("b").Columns[0].IsRowID = true
	assert.ErrorContains(t, w.plan(`SELECT ROWID FROM a`).Err, "rowid")
	assert.Equal(t, everyColumn, w.columns("b", `SELECT rowid FROM b`))
}

func TestFunctionsAreFollowedAsFarAsTheyAreVouchedFor(t *testing.T) {
	w := newWorld(t, pg, "Vouched()", "home.writer", "nextval", "c")
	w.addFunction(catalog.Function{Name: "pure", Immutable: true, Body: `BEGIN RETURN pure(n - 1); END`})
	w.addFunction(catalog.Function{Name: "liar", Immutable: true, Body: `SELECT max(n) FROM b`})
	w.addFunction(catalog.Function{Name: "helper", Stable: true, Body: `SELECT n, now() FROM b WHERE x = 1`})
	w.addFunction(catalog.Function{Name: "vouched", Stable: true, Body: `SELECT helper() FROM pg_roles`})
	w.addFunction(catalog.Function{Name: "writer", Body: `UPDATE a SET n = 1`})
	w.addFunction(catalog.Function{Name: "sly", Stable: true, Body: `SELECT writer()`})
	w.table("c").HasPolicy = true
	w.table("c").Policies = []string{`(x IN (SELECT b.x FROM b WHERE b.s = CURRENT_USER))`}

	assert.Empty(t, w.rows(`SELECT pure(1)`))
	assert.False(t, w.plan(`SELECT pure(1)`).UsesAllow)
	assert.ErrorContains(t, w.plan(`SELECT liar()`).Err, "declared immutable")
	assert.ErrorContains(t, w.plan(`SELECT helper()`).Err, "Options.Allow")
	assert.ErrorContains(t, w.plan(`SELECT writer()`).Err, "writes")
	assert.ErrorContains(t, w.plan(`SELECT nextval('s')`).Err, "may write")

	assert.Equal(t, "b", w.rows(`SELECT vouched()`))
	assert.Equal(t, everyColumn, w.columns("b", `SELECT vouched()`))
	assert.True(t, w.plan(`SELECT vouched()`).UsesAllow)
	assert.Equal(t, "b c/id=1", w.rows(`SELECT n FROM c WHERE id = 1`))
	assert.Equal(t, everyColumn, w.columns("c", `SELECT n FROM c`))

	for name, want := range map[string]bool{"pure": false, "vouched": false, "now": false, "sly": true, "nextval": true, "unknown": true} {
		assert.Equal(t, want, w.MayHaveEffects(w.c, sqltext.Name{Name: name}), name)
	}
	w.addView("counter", `SELECT nextval('s')`)
	p := w.plan(`SELECT 1 FROM missing, counter`)
	assert.True(t, p.Impure)
	assert.Equal(t, []string{"counter", "missing"}, p.Tables)
}

func TestPlansAreKeptForEachTextPathAndCatalog(t *testing.T) {
	w := newWorld(t, pg)
	buffer := []byte(`SELECT 1 FROM a WHERE x = 1`)
	p := w.plan(unsafe.String(&buffer[0], len(buffer))) //nolint:gosec // as a library does that reuses its buffer
	copy(buffer, `SELECT 1 FROM b WHERE x = 2`)
	assert.Same(t, p, w.plan(`SELECT 1 FROM a WHERE x = 1`))
	assert.Equal(t, "a/x=1", w.rows(p.text))
	assert.ErrorIs(t, w.Plan(w.c, p.text, []string{"other"}).Err, ErrUnwatched)
	assert.Zero(t, testing.AllocsPerRun(10, func() { w.plan(p.text) }))

	padding := strings.Repeat(" ", 20_000)
	for i := range 1000 {
		w.plan(fmt.Sprint("SELECT ", i, padding))
		require.Same(t, p, w.plan(p.text), "a plan that is in use stays")
	}
	assert.Less(t, (len(w.plans.newer)+len(w.plans.older))*len(padding), planBytes)
	assert.NotSame(t, p, w.Plan(newWorld(t, pg).c, p.text, w.c.Path))
}

func FuzzAnyTextHasAPlan(f *testing.F) {
	f.Add(`SELECT a.n FROM a LEFT JOIN b USING (x) WHERE a.x = ANY($1) AND EXISTS (SELECT 1 FROM c WHERE c.s = b.s)`, `{1,"2"}`)
	f.Add(`WITH b AS (SELECT * FROM a WHERE u IN (?)) SELECT 1 FROM b, c WHERE s = CAST(:s AS text)`, `today`)
	f.Fuzz(func(t *testing.T, text, arg string) {
		for _, syntax := range syntaxes {
			w := newWorld(t, syntax)
			collector, err := w.declare(text, arg)
			if err != nil {
				continue
			}
			for _, table := range w.plan(text).Tables {
				require.Contains(t, collector.SoFar().Scopes.AllNames(), "sql:"+table+"/*")
			}
		}
	})
}

func BenchmarkTrackAQuerySeenBefore(b *testing.B) {
	for _, c := range []struct {
		name, text string
		args       []any
	}{
		{"row", `SELECT "a"."id", "a"."note" FROM "a" WHERE "a"."id" = $1 ORDER BY "a"."id" LIMIT $2`, []any{int64(4711), int64(1)}},
		{"text", `SELECT id FROM a WHERE s = $1`, []any{"ann@example.com"}},
		{"join", `SELECT a.n, b.note, (SELECT count(*) FROM c WHERE c.x = a.x) FROM a LEFT JOIN b ON b.x = a.x
			WHERE a.x = $1 AND a.note <> $2 ORDER BY a.n`, []any{int64(4711), "read"}},
	} {
		b.Run(c.name, func(b *testing.B) {
			w := newWorld(b, pg)
			args := named(c.args...)
			ctx := context.Background()
			var pool deps.Pool // a store has one
			b.ReportAllocs()
			for b.Loop() {
				var collector deps.Collector
				collector.Open(&pool, touch.Position{})
				if err := w.plan(c.text).Declare(ctx, &collector, args); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// The time for each byte stays level as a text grows.
func BenchmarkPlanALongQuery(b *testing.B) {
	for _, c := range []struct{ name, start, part, end string }{
		{"with", `WITH w AS (SELECT 1)`, `, w%[1]d AS (SELECT n FROM a, w WHERE x = %[1]d)`, ` SELECT 1`},
		{"list", `SELECT n FROM a WHERE x IN (0`, `, $%d`, `)`},
		{"union", `SELECT 1`, ` UNION SELECT p.n FROM a p JOIN b ON b.x = p.x WHERE p.x = %d`, ``},
		{"conjuncts", `SELECT 1 FROM a, b WHERE a.x = b.x`, ` AND a.x = %d AND b.x = a.x`, ``},
	} {
		for _, parts := range []int{100, 1000, 10_000} {
			var text strings.Builder
			for i := range parts {
				fmt.Fprintf(&text, c.part, i+1)
			}
			query := c.start + text.String() + c.end
			b.Run(fmt.Sprint(c.name, "/", parts), func(b *testing.B) {
				w := newWorld(b, pg)
				for b.Loop() {
					require.NoError(b, w.newPlan(w.c, query, w.c.Path).Err)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(query)), "ns/byte")
			})
		}
	}
}
