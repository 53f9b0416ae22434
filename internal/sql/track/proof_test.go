package track

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqltext"
)

func checkRows(t *testing.T, prefix string, cases map[string]string, in ...sqltext.Syntax) {
	t.Helper()
	for _, syntax := range in {
		w := newWorld(t, syntax)
		for text, want := range cases {
			assert.Equal(t, want, w.rows(prefix+text), "%s in syntax %d", prefix+text, syntax)
		}
	}
}

func TestAWholeConjunctIsAProof(t *testing.T) {
	checkRows(t, `SELECT 1 FROM a WHERE `, map[string]string{
		`x = 1`:                          "a/x=1",
		`-1 = A.X`:                       "a/x=-1",
		`((n > 0 AND ((a.x) = (007))))`:  "a/x=7",
		`"a"."x" = '1' ORDER BY 1;`:      "a/x=1",
		`home.a.x IN (1, 2, NULL)`:       "a/x=1 a/x=2",
		`x IN (NULL)`:                    "",
		`(n = 1 OR n = 2) AND x = 1`:     "a/x=1",
		`NOT n = 2 AND x = 1`:            "a/x=1",
		`n BETWEEN 1 AND 2 AND x = 1`:    "a/x=1",
		`x = 1 GROUP BY n HAVING 1 OR 2`: "a/x=1",
		`n = 1 AND x = n`:                "a/x=1",
		`id = 2 AND x = 1`:               "a/id=2",

		`CASE WHEN n OR 1 THEN 1 END = 1 AND x = 1`: "a/x=1",
	}, pg, sqlite)
	checkRows(t, `SELECT 1 FROM a WHERE `, map[string]string{
		"`a`.`x` = 1 AND `a`.`note` IS NULL":    "a/x=1",
		`note > n - INTERVAL 1 DAY AND x = 1`:   "a/x=1",
		`x = CAST('1' AS SIGNED) AND n | 1 = 1`: "a/x=1",
	}, mySQL)
	checkRows(t, `SELECT 1 FROM a WHERE `, map[string]string{
		`x = ANY ('{1, "2"}')`:                 "a/x=1 a/x=2",
		`x = ANY (ARRAY[1, '2'::int]::int[])`:  "a/x=1 a/x=2",
		`x = '1'::bigint AND note || 'x' = ''`: "a/x=1",
		`x = 1 OFFSET 1`:                       "a/x=1",
	}, pg)
	checkRows(t, `SELECT 1 FROM a `, map[string]string{`INDEXED BY i WHERE [x] == 1 AND end > 2`: "a/x=1", `WHERE x IN ()`: ""}, sqlite)
}

func TestWhatOnlyLooksLikeAProofIsNone(t *testing.T) {
	doubtful := func(conditions ...string) map[string]string {
		cases := map[string]string{}
		for _, condition := range conditions {
			cases[condition] = "a"
		}
		return cases
	}
	const where = `SELECT 1 FROM a WHERE `
	checkRows(t, where, doubtful(
		`x = 1 OR n = 2`, `n = 2 OR n = 3 AND x = 1`, `x = 1 AND n = 2 OR n = 3`, `(x = 1 OR 1) AND 1`,
		`x = 1 IS NOT TRUE`, `NOT x = 1`, `NOT (x = 1)`, `(x = 1) = false`, `x = 1 = 0`, `1 + x = 2`, `x = 1 + 1`, `-x = 1`,
		`x <= 1`, `x >= 1`, `x != 1`, `x <> 1`, `x <=> 1`, `x IS NULL`, `x = NULL`, `x = n`, `f(x) = 1`, `x = f(1)`,
		`x NOT IN (1)`, `x IN (1) IS NULL`, `x IN (1, n)`, `x IN (SELECT 1)`, `(x, n) IN ((1, 2))`, `1 IN (x)`,
		`n BETWEEN 0 AND x = 1`, `n NOT BETWEEN n BETWEEN 1 AND 2 AND x = 1`, `CASE WHEN n AND x = 1 AND n THEN 0 ELSE 1 END`,
		`CASE WHEN end AND x = 1 AND n THEN 0 END`, `CASE WHEN n THEN end AND x = 1 AND n END`,
		`x = 1.5`, `x = 1e1`, `x = 0x10`, `x = '1st'`, `x = 99999999999999999999`, `s = 'a' COLLATE nocase`, `s = 'a' 'b'`,
		`s = CAST('ab' AS char(1))`, `s = CAST('1' AS integer)`, `(SELECT n AND x = 1)`, `n = 1`, `other.a.x = 1`,
		`n > 0 GROUP BY x HAVING x = 1`, `(SELECT 1 WHERE x = 1)`,
	), syntaxes...)
	checkRows(t, where, doubtful(
		`x = 1 AND n || 1`, `x = 1 AND n XOR 1`, `x = 1 AND offset OR 1`, `"x" = 0`, `s = "note"`, `s = 1`, `s = 'a\\b'`,
		`x = '9007199254740993'`, `A.x = 1`, `{d n AND x = 1 AND n}`, `n + INTERVAL n AND x = 1 AND n DAY`,
		`x = 1 AND MATCH (note) AGAINST ('a')`, `x = CAST(-1 AS UNSIGNED)`, `x = 1 MINUS SELECT 1`,
	), mySQL)
	checkRows(t, where, doubtful(
		`s = 'ab'::char`, `s = 'ab'::varchar(1)`, `s = E'a'`, `x = ALL ('{}')`, `x = ANY ('{{1},{2}}')`, `x = ANY ('[0:1]={1,2}')`,
		`x = ANY (ARRAY[1] || 2)`, `x = ANY (ARRAY[1]) IS NULL`, `x = '1'::float4::int`, `note[n AND x = 1 AND n]`,
		`note <@CASE WHEN n AND x = 1 AND n THEN note END`, `"X" = 1`,
	), pg)
	checkRows(t, where, doubtful(`x = 1 AND fetch OR 1`, `x = 1 AND window OR 1`, `s = "a"`, `u = CAST('' AS uuid)`), sqlite)
}

func TestValuesAreCarriedThroughJoins(t *testing.T) {
	checkRows(t, `SELECT 1 FROM `, map[string]string{
		`a JOIN b ON b.x = a.id WHERE a.id = 1`:                     "a/id=1 b/x=1",
		`a, b, c WHERE c.x = b.x AND a.x = b.x AND a.x IN (1)`:      "a/x=1 b/x=1 c/x=1",
		`a JOIN b ON b.x = a.x WHERE a.id = 1`:                      "a/id=1 b",
		`a p, a AS q WHERE p.id = 1 AND q.id = 2`:                   "a/id=1 a/id=2",
		`a p, a q WHERE p.id = 1`:                                   "a a/id=1",
		`a JOIN b USING (x) WHERE x = 1`:                            "a/x=1 b/x=1",
		`a JOIN b ON b.s = a.x WHERE a.x = 1`:                       "a/x=1 b",
		`a LEFT JOIN b ON b.x = a.x WHERE a.x = 1`:                  "a/x=1 b/x=1",
		`a LEFT JOIN b ON b.x = a.x AND b.x = 1`:                    "a b/x=1",
		`a LEFT OUTER JOIN b ON a.x = 1 AND b.x = a.x`:              "a b",
		`a LEFT JOIN b ON b.x = a.x WHERE b.x = 1`:                  "a b/x=1",
		`a RIGHT JOIN b ON a.x = 1 AND b.x = 2`:                     "a/x=1 b",
		`a RIGHT JOIN b USING (x) WHERE x = 1`:                      "a b",
		`a LEFT JOIN (b JOIN c ON c.x = 2) ON b.x = 1 AND a.x = 3`:  "a b/x=1 c/x=2",
		`a LEFT JOIN b ON left(a.s, 1) = '' AND b.x = 1, c`:         "a b/x=1 c",
		`a JOIN b ON b.x = 1 AND left(a.s, 1) OR 1`:                 "a b",
		`a LEFT JOIN b JOIN c ON a.x = 1 ON 1`:                      "a b c",
		`a JOIN b ON c.x = 1 JOIN c ON 1`:                           "a b c",
		`(a JOIN b ON 1) j WHERE a.x = 1`:                           "a b",
		`a p (x, id) WHERE p.x = 1`:                                 "a",
		`a, (SELECT 1) d, unnest(1) e WHERE x = 1`:                  "a/x=1",
		`a NATURAL JOIN (SELECT 1 AS x) d WHERE x = 1`:              "a",
		`a b, b a WHERE a.x = 1`:                                    "a b/x=1",
		`a JOIN (SELECT id AS x FROM b) d ON d.x = a.x AND a.x = 1`: "a/x=1 b",
	}, syntaxes...)
	checkRows(t, `SELECT 1 FROM `, map[string]string{
		`a FULL JOIN b ON a.x = 1 AND b.x = 1`:           "a b",
		`a FULL JOIN b ON a.x = b.x WHERE a.x = 1`:       "a/x=1 b",
		`a FULL OUTER JOIN b USING (x) WHERE x = 1`:      "a b",
		`a CROSS JOIN b JOIN c ON c.x = a.x AND a.x = 1`: "a/x=1 b c/x=1",
	}, pg, sqlite)
	checkRows(t, `SELECT 1 FROM `, map[string]string{`a, b JOIN c ON a.x = 1`: "a b c"}, pg, mySQL)
}

func TestValuesPassIntoASubqueryAndNeverOut(t *testing.T) {
	checkRows(t, ``, map[string]string{
		`SELECT (SELECT max(n) FROM b WHERE b.x = a.id) FROM a WHERE id = 1`:                       "a/id=1 b/x=1",
		`SELECT 1 FROM a WHERE id = 1 AND NOT EXISTS (SELECT 1 FROM b WHERE x = a.id)`:             "a/id=1 b/x=1",
		`SELECT 1 FROM a WHERE NOT EXISTS (SELECT 1 FROM b WHERE b.x = a.x AND b.x = 1)`:           "a b/x=1",
		`SELECT 1 FROM a WHERE NOT EXISTS (SELECT 1 FROM b WHERE a.x = 1)`:                         "a b",
		`SELECT 1 FROM a WHERE x IN (SELECT id FROM b WHERE x = 1)`:                                "a b/x=1",
		`SELECT 1 FROM a WHERE x = 1 AND n IN (SELECT 1 FROM b, c a WHERE b.x = a.x)`:              "a/x=1 b c",
		`SELECT 1 FROM a WHERE x = 1 AND n IN (SELECT 1 FROM b, (SELECT 1) a WHERE b.x = a.x)`:     "a/x=1 b",
		`SELECT 1 FROM a WHERE x = 1 AND n IN (SELECT 1 FROM (SELECT 1 FROM b WHERE b.x = a.x) d)`: "a/x=1 b",
		`SELECT 1 FROM (SELECT x FROM a LIMIT 1) a WHERE a.x = 1`:                                  "a",
		`SELECT 1 FROM a WHERE x = 1 UNION SELECT 1 FROM a WHERE x = 2`:                            "a/x=1 a/x=2",
		`SELECT 1 FROM a UNION ALL SELECT 1 FROM b WHERE x = 2`:                                    "a b/x=2",
		`(SELECT 1 FROM a WHERE x = 1) EXCEPT (SELECT 1 FROM b)`:                                   "a/x=1 b",
		`WITH w AS (SELECT * FROM a WHERE x = 1) SELECT 1 FROM w p, w q WHERE p.id = 2`:            "a/x=1",
		`WITH w AS (SELECT * FROM a) SELECT 1 FROM w WHERE x = 1`:                                  "a",

		`WITH RECURSIVE w AS (SELECT id FROM a WHERE id = 1 UNION SELECT b.id FROM b, w WHERE b.x = w.id) SELECT 1 FROM w`: "a/id=1 b",
	}, syntaxes...)
	const hidden = `WITH a AS (SELECT id AS x FROM b) SELECT 1 FROM a, c WHERE a.x = 1 AND c.x = a.x`
	checkRows(t, ``, map[string]string{hidden: "b c"}, pg, sqlite)
	checkRows(t, ``, map[string]string{hidden: "a b c"}, mySQL)
}

func TestTheQueriesOfCommonLibrariesAreNarrowed(t *testing.T) {
	for library, c := range map[string]struct {
		syntax sqltext.Syntax
		text   string
		args   []any
		want   string
	}{
		"GORM's First": {pg, `SELECT * FROM "a" WHERE "a"."id" = $1 AND "a"."note" IS NULL ORDER BY "a"."id" LIMIT $2`, []any{1, 1}, "a/id=1"},
		"GORM's Joins": {mySQL, "SELECT `a`.`id`,`Owner`.`n` AS `Owner__n` FROM `a` LEFT JOIN `b` `Owner` ON `a`.`x` = `Owner`.`id` " +
			"AND `Owner`.`note` IS NULL WHERE (a.x IN (?,?) AND a.n > 0)", []any{1, 2}, "a/x=1 a/x=2 b/id=1 b/id=2"},
		"ent's edge": {pg, `SELECT "b"."id" FROM "b" JOIN (SELECT "x" FROM "a" WHERE "id" = $1) AS "t1" ON "b"."id" = "t1"."x" LIMIT 2`,
			[]any{1}, "a/id=1 b"},
		"bun's relation": {pg, `SELECT "p"."n" FROM "a" AS "p" JOIN "b" AS "q" ON ("q"."x") IN ((1), (2)) WHERE ("p"."id" = 3) AND (n > 0)`,
			nil, "a/id=3 b/x=1 b/x=2"},
		"xorm's Get":  {pg, `SELECT "id", "n" FROM "home"."a" WHERE "home"."a"."id"=$1 AND ("note" IS NULL OR "note"=$2) LIMIT 1`, []any{1, 0}, "a/id=1"},
		"sqlc's list": {pg, "-- name: List :many\nSELECT id FROM a\nWHERE x = ANY($1::BIGINT[])\n", []any{"{1}"}, "a/x=1"},
		"an EXISTS":   {sqlite, `SELECT EXISTS (SELECT 1 FROM a WHERE x=?1 COLLATE nocase AND id=?2);`, []any{1, 2}, "a/id=2"},
	} {
		assert.Equal(t, c.want, newWorld(t, c.syntax).rows(c.text, c.args...), library)
	}
}

type (
	arrayText string
	status    int
	shifted   int
	ownText   string
	rewriter  struct{}
)

func (a arrayText) Value() (driver.Value, error) { return string(a), nil }
func (s shifted) Value() (driver.Value, error)   { return int64(s) + 1, nil }
func (status) String() string                    { return "open" }
func (ownText) TextValue()                       {}
func (rewriter) RewriteQuery()                   {}

func TestAnArgumentProvesOnlyWhatTheDatabaseIsSureToCompare(t *testing.T) {
	const dashed = "ab000000-0000-0000-0000-000000000001"
	seven := 7
	sevenAsText := "a/s=" + catalog.SpellText("7")
	for _, c := range []struct {
		syntax sqltext.Syntax
		where  string
		args   []any
		want   string
	}{
		{pg, `x = $1`, []any{uint8(7), int64(7), "+007", 7.0, &seven, json.Number("7"), status(7), shifted(6), sql.Null[int32]{V: 7, Valid: true}}, "a/x=7"},
		{pg, `x = $1`, []any{"7.0", 7.5, float64(1 << 60), time.Unix(7, 0), []int{7}, []byte("1234"), struct{}{}, ownText("7")}, "a"},
		{pg, `x = $1`, []any{nil, (*int)(nil), sql.NullInt64{}}, "a/x=null"},
		{pg, `s = $1::text`, []any{"7", 7, "7 "}, sevenAsText},
		{pg, `s = $1`, []any{status(7), true, 7.0, "\xff", []byte("7")}, "a"},
		{pg, `u = CAST($1 AS uuid)`, []any{strings.ToUpper(dashed), [16]byte{0xAB, 15: 1}, []byte(dashed)}, "a/u=" + dashed},
		{pg, `x = ANY($1::int[])`, []any{[]int32{1, 2}, &[2]string{"1", "2"}, []any{1, "2"}, "{1,2}", arrayText(`{"1","2"}`)}, "a/x=1 a/x=2"},
		{pg, `x = ANY($1)`, []any{[]int{}, "{}"}, ""},
		{pg, `x = ANY($1)`, []any{1, [][]int{{1}}, "{1,2", "{1}x", []float64{1, 1.5}}, "a"},
		{pg, `s = ANY($1)`, []any{`{"a,\"b\\"}`}, "a/s=" + catalog.SpellText(`a,"b\`)},
		{pg, `x = $2`, []any{1}, "a"},
		{pg, `x = @n`, []any{1}, "a"},
		{mySQL, `x = ?`, []any{true, "1", []byte("1")}, "a/x=1"},
		{mySQL, `x = ?`, []any{uint64(math.MaxUint64)}, "a/x=18446744073709551615"},
		{mySQL, `x = CAST(? AS SIGNED)`, []any{uint64(math.MaxUint64)}, "a"},
		{mySQL, `s = ?`, []any{7, true}, "a"},
		{sqlite, `s = ?1`, []any{7, "7"}, sevenAsText},
	} {
		for _, arg := range c.args {
			assert.Equal(t, c.want, newWorld(t, c.syntax).rows(`SELECT 1 FROM a WHERE `+c.where, arg), "%s with %#v", c.where, arg)
		}
	}
}

func TestEachPlaceholderGetsItsOwnArgument(t *testing.T) {
	for _, c := range []struct {
		syntax sqltext.Syntax
		text   string
		args   []any
		want   string
	}{
		{pg, `SELECT $2 FROM a WHERE x = $1 AND note ? 'k'`, []any{1, 2}, "a/x=1"},
		{pg, `SELECT 1 FROM a WHERE x = $1`, []any{struct{}{}, 1}, "a"},
		{mySQL, `SELECT ?, '?' FROM a /* ? */ WHERE x = ?`, []any{1, 2}, "a/x=2"},
		{mySQL, `SELECT '?' FROM a WHERE x = ?`, []any{1, 2}, "a"},
		{sqlite, `SELECT ?2 FROM a WHERE x = ?`, []any{1, 2, 3}, "a/x=3"},
		{sqlite, `SELECT :p, :p FROM a WHERE x = @q`, []any{1, 2}, "a/x=2"},
		{sqlite, `SELECT :p FROM a WHERE x = $q`, []any{sql.Named("q", 1), sql.Named("p", 2)}, "a/x=1"},
		{sqlite, `SELECT :p FROM a WHERE x = ?`, []any{1, sql.Named("p", 2)}, "a"},
		{sqlite, `SELECT $1 FROM a WHERE x = $2`, []any{1, 2}, "a/x=2"},
		{sqlite, `SELECT $2 FROM a WHERE x = $1`, []any{1, 2}, "a"},
		{sqlite, `SELECT ?; SELECT 1 FROM a WHERE x = ?`, []any{1, 2}, "a"},
		{sqlite, `SELECT 1 FROM a WHERE id = ? AND x = ?`, []any{"one", 2}, "a/x=2"},
	} {
		assert.Equal(t, c.want, newWorld(t, c.syntax).rows(c.text, c.args...), c.text)
	}
	_, err := newWorld(t, pg).declare(`SELECT 1 FROM a WHERE x = $1`, rewriter{})
	assert.ErrorContains(t, err, "rewrites")
}

func TestColumnsThatCompareDifferentlyCarryNothing(t *testing.T) {
	w := newWorld(t, mySQL)
	w.addTable("t",
		catalog.Column{Name: "p", Kind: catalog.LooseText, Indexed: true, Collation: "general"},
		catalog.Column{Name: "q", Kind: catalog.LooseText, Indexed: true, Collation: "unicode"},
		catalog.Column{Name: "e", Kind: catalog.LooseText, Indexed: true, IsEnum: true})
	s := catalog.SpellText("s")
	assert.Equal(t, "t/p="+s, w.rows(`SELECT 1 FROM t l, t r WHERE l.p = 's' AND r.p = l.p`))
	assert.Equal(t, "t t/p="+s, w.rows(`SELECT 1 FROM t l, t r WHERE l.p = 's' AND r.q = l.p`))
	assert.Equal(t, "t/e="+s, w.rows(`SELECT 1 FROM t WHERE e = 's'`))
	assert.Equal(t, "t", w.rows(`SELECT 1 FROM t WHERE e = '2'`))
	assert.Equal(t, "t", w.rows(`SELECT 1 FROM t WHERE e = 2`))
}

func TestAUsersOwnEqualityProvesNothing(t *testing.T) {
	w := newWorld(t, pg)
	w.c.Operators["="] = []catalog.Function{{Name: "roughly", Immutable: true, Stable: true}}
	assert.Equal(t, "a", w.rows(`SELECT 1 FROM a WHERE x = 1`))
}

func TestPastItsLimitsAQueryDependsOnWholeTables(t *testing.T) {
	w := newWorld(t, pg)
	ids := make([]int, MaxValues+1)
	assert.Equal(t, "a/x=0", w.rows(`SELECT 1 FROM a WHERE x = ANY($1)`, ids[1:]))
	assert.Equal(t, "a", w.rows(`SELECT 1 FROM a WHERE x = ANY($1)`, ids))
	assert.Equal(t, "a", w.rows(`SELECT 1 FROM a WHERE x = ANY($1)`, "{"+strings.Repeat("0,", MaxValues)+"0}"))
	assert.Equal(t, "a", w.rows(`SELECT 1 FROM a WHERE x IN (`+strings.Repeat("0,", MaxValues)+"0)"))
	assert.Equal(t, "a/x=0 b", w.rows(`SELECT 1 FROM a, b WHERE a.x = ANY($1) AND b.x = a.x`, ids[1:]))

	const deep = 5000
	assert.Equal(t, "a", w.rows(`SELECT 1 FROM a WHERE `+strings.Repeat("(", deep)+"x = 1"+strings.Repeat(")", deep)))
	assert.Equal(t, "a", w.rows(strings.Repeat("SELECT (", deep)+"SELECT 1 FROM a WHERE x = 1"+strings.Repeat(")", deep)))
	var wide strings.Builder
	for i := range 100 {
		fmt.Fprintf(&wide, ", b b%d", i)
	}
	assert.Equal(t, "a b", w.rows(`SELECT 1 FROM a`+wide.String()+` WHERE a.x = 1`))
}
