package sqltext

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var syntaxes = []Syntax{Postgres, MySQL, SQLite}

func tablesOf(t *testing.T, text string, syntax Syntax) string {
	t.Helper()
	query, err := Parse(text, syntax)
	require.NoError(t, err, text)
	var names []string
	for _, m := range query.Tables {
		names = append(names, m.String())
	}
	return strings.Join(names, " ")
}

func TestTablesAreFoundWhereverOneMayStand(t *testing.T) {
	for text, want := range map[string]string{
		``:                                       "",
		`SELECT 1;;`:                             "",
		`SELECT b, c AS d FROM a e WHERE f = g`:  "a",
		`SELECT*FROM"a"JOIN"b c"USING(id),d`:     "a b c d",
		`SELECT 1.FROM a`:                        "a",
		`SELECT 1e3FROM a`:                       "a",
		"SELECT 1 -- FROM x\r\nFROM/* , y */a":   "a",
		`SELECT 'it''s FROM x', 'y' FROM a`:      "a",
		`SELECT x.from, x.join FROM s.a x`:       "s.a",
		`SELECT 1 FROM s . "a""b"`:               `s.a"b`,
		`SELECT 1 FROM a; SELECT 2 FROM b, c;`:   "a b c",
		`SELECT 1 FROM a x, a y`:                 "a a",
		`SELECT 1 FROM ((a, b) JOIN (c)) , d`:    "a b c d",
		`SELECT 1 FROM a ORDER BY b, c LIMIT 1`:  "a",
		`SELECT 1 FROM (VALUES (1), (2)) v, a`:   "a",
		`(SELECT 1 FROM a) EXCEPT (TABLE b)`:     "a b",
		`SELECT extract(day FROM b), c FROM a`:   "a",
		`SELECT trim(x FROM (SELECT 1 FROM a))`:  "a",
		`SELECT b IS NOT DISTINCT FROM c FROM a`: "a",

		`SELECT 1 FROM a LEFT JOIN b ON b.x IN (1, 2) AND b.y = f(c, d), e`:         "a b e",
		`SELECT 1 FROM a JOIN b ON b.x = (SELECT max(x) FROM c GROUP BY y, z), d`:   "a b c d",
		`SELECT 1 FROM a WHERE EXISTS (SELECT 1 FROM b) ORDER BY (SELECT 1 FROM c)`: "a b c",
		`WITH w (x, y) AS (SELECT 1, 2 FROM a), v AS (TABLE b) SELECT 1 FROM w`:     "a b w",
	} {
		for _, syntax := range syntaxes {
			assert.Equal(t, want, tablesOf(t, text, syntax), "%s in syntax %d", text, syntax)
		}
	}
}

func TestEachSyntaxHasItsOwnQuotesAndKeywords(t *testing.T) {
	for syntax, cases := range map[Syntax]map[string]string{
		Postgres: {
			`SELECT 1 FROM Users, "Users"`:                                   "users Users",
			`SELECT 1 FROM db.s.a`:                                           "s.a",
			`SELECT $1, $$ FROM x $$, $t$ $$ $t$ FROM a`:                     "a",
			`SELECT /* /* FROM x */ FROM y */ 1 FROM a`:                      "a",
			`SELECT E'\' FROM x' FROM a WHERE b LIKE '\'`:                    "a",
			`SELECT doc #> '{a}' FROM a`:                                     "a",
			`SELECT 1 FROM values v, a`:                                      "values a",
			`SELECT 1 FROM ONLY a, LATERAL unnest(x) WITH ORDINALITY u(n),b`: "a b",
			`SELECT 1 FROM a JOIN b ON x = ANY (ARRAY[y, z]), c OFFSET 1`:    "a b c",
		},
		MySQL: {
			"SELECT 1 FROM `a``b`, 2fa # , x":                  "a`b 2fa",
			`SELECT 1--1 FROM a`:                               "a",
			`SELECT 1 FROM DUAL`:                               "",
			`SELECT 'it\'s' FROM a`:                            "a",
			`SELECT 'x\' FROM a -- '`:                          "a", // as under NO_BACKSLASH_ESCAPES
			`SELECT STRAIGHT_JOIN x FROM a STRAIGHT_JOIN b`:    "a b",
			`SELECT 1 FROM a USE INDEX FOR ORDER BY (i, j), b`: "a b",
			`SELECT 1 FROM a PARTITION (p, q), b`:              "a b",
		},
		SQLite: {
			"SELECT 1 FROM [a b], `c`, 'd'":           "a b c d",
			`SELECT :from FROM a WHERE x IN b`:        "a b",
			`SELECT '\' FROM a INDEXED BY i, b`:       "a b",
			`SELECT 1 FROM a, json_each(a.doc) j , b`: "a b",
		},
	} {
		for text, want := range cases {
			assert.Equal(t, want, tablesOf(t, text, syntax), text)
		}
	}
}

func TestAnythingButPlainQueriesIsRefused(t *testing.T) {
	for _, text := range []string{
		`UPDATE a SET b = 1`, `SELECT 1; DELETE FROM a`, `SET x = 1; SELECT 1`, `CALL p()`, `EXECUTE prepared`, `SHOW TABLES`,
		`WITH w AS (INSERT INTO a VALUES (1) RETURNING b) SELECT 1`, `WITH w AS (SELECT 1) UPDATE a SET b = 1`,
		`SELECT 1 INTO a`, `SELECT 1 FROM a FOR UPDATE SKIP LOCKED`, `SELECT 'open`, `SELECT 1 /* open`, `SELECT 1 FROM ?`,
	} {
		for _, syntax := range syntaxes {
			_, err := Parse(text, syntax)
			assert.Error(t, err, "%s in syntax %d", text, syntax)
		}
	}
}

func TestCallsComeWithTheirNumberOfArguments(t *testing.T) {
	query, err := Parse(`SELECT f(), s.g(h(1, 2), ARRAY[3, 4], 5)::numeric(9, 2), current_date, 'now' FROM t(6) AS a(b)`, Postgres)
	require.NoError(t, err)
	assert.Equal(t, []Call{
		{Name{"", "f"}, 0, false}, {Name{"s", "g"}, 3, false}, {Name{"", "h"}, 2, false},
		{Name{"", "current_date"}, 0, true}, {Name{"", "now"}, 0, true}, {Name{"", "t"}, 1, false},
	}, query.Calls)
}

func TestANameIsNeverTakenForAKeyword(t *testing.T) {
	for syntax, cases := range map[Syntax]map[string]string{
		Postgres: {
			`SELECT 1 FROM a JOIN b ON b.x = @group, c`:             "a b c",
			`SELECT @from, @into FROM a`:                            "a",
			`SELECT id AS from, n AS update FROM a`:                 "a",
			`SELECT 1 AS as FROM a`:                                 "a",
			`SELECT a.as FROM a`:                                    "a",
			`SELECT trim(both (n) from n) FROM a`:                   "a",
			`SELECT $1FROM a`:                                       "a",
			`SELECT 1 FROM a` + strings.Repeat("b", 61) + "é" + "c": "a" + strings.Repeat("b", 61),
		},
		MySQL:  {`SELECT .1FROM a`: "a", `SELECT a.1from FROM a`: "a"},
		SQLite: {"SELECT x \uFEFFFROM a": "a", "SELECT 1 FROM a\x00, b": "a", `SELECT 1 FROM 'main'.'a'`: "main.a"},
	} {
		for text, want := range cases {
			assert.Equal(t, want, tablesOf(t, text, syntax), text)
		}
	}
}

func TestAQueryThatLocksIsRefused(t *testing.T) {
	for _, clause := range []string{"FOR UPDATE", "for share", "FOR NO KEY UPDATE OF a NOWAIT", "FOR KEY SHARE", "LOCK IN SHARE MODE"} {
		for _, syntax := range syntaxes {
			_, err := Parse(`SELECT 1 FROM (SELECT share FROM a `+clause+`) s`, syntax)
			assert.ErrorContains(t, err, "locks", clause)
		}
	}
}

func TestAWithQueryHidesATableOnlyWhereItIsVisible(t *testing.T) {
	for text, want := range map[string][]bool{
		`WITH a AS (SELECT 1 FROM a) SELECT 1 FROM a, s.a`:                                                             {false, true, false},
		`WITH a AS (TABLE b), b (x) AS NOT MATERIALIZED (TABLE a) TABLE b`:                                             {false, true, true},
		`WITH RECURSIVE a AS (TABLE b), b AS (TABLE b) TABLE a`:                                                        {true, true, true},
		`WITH RECURSIVE a AS (TABLE a) SEARCH DEPTH FIRST BY x, y SET o CYCLE x SET c USING p, b AS (TABLE c) TABLE b`: {true, false, true},
		`SELECT 1 FROM (WITH a AS (SELECT 1) TABLE a) s, a`:                                                            {true, false},
		`WITH "A" AS (SELECT 1) TABLE a`:                                                                               {false},
		`WITH a AS (SELECT 1) TABLE a; TABLE a`:                                                                        {true, false},
	} {
		query, err := Parse(text, Postgres)
		require.NoError(t, err, text)
		var got []bool
		for _, m := range query.Tables {
			got = append(got, m.IsWith)
		}
		assert.Equal(t, want, got, text)
	}
}

func TestTextsThatPostgresReadsAsThePresentTime(t *testing.T) {
	for text, want := range map[string]string{
		"now": "now", " NOW() ": "now", "[now,)": "now", "today UTC": "today", "tomorrow 9:00 am": "tomorrow",
		"{2001-01-01,yesterday}": "yesterday", "Monday today at 9:00 pm America/New_York": "today", `{"due":"now"}`: "now",
		`(1,"some more words",now)`: "now", "today+02": "today",

		"": "", "snow": "", "nowhere": "", "todays": "", "2001-01-01": "", "what is new today": "", "from notes, now()": "",
	} {
		assert.Equal(t, want, RelativeTime(text, Postgres), text)
	}
}

func TestAShapeHasNoValues(t *testing.T) {
	for syntax, cases := range map[Syntax]map[string]string{
		Postgres: {
			"-- name: Get\nSELECT  \"a\".b\n FROM a /* 7 */ WHERE x = $1 AND y = 'it''s' LIMIT 10;": `SELECT "a".b FROM a WHERE x = ? AND y = ? LIMIT ?`,
			`SELECT 1 WHERE x IN ($1,$2, 3) AND y IN (-4) AND z = ANY (ARRAY[$a$ b $a$])`:           `SELECT ? WHERE x IN (...) AND y IN (...) AND z = ANY (ARRAY[...])`,
			`SELECT f(-1.5e3, 0x1F), a - 1, b IN (c, 2)`:                                            `SELECT f(?, ?), a - ?, b IN (c, ?)`,
			`SELECT a = TRUE, b IN (false), c IS NOT TRUE`:                                          `SELECT a = ?, b IN (...), c IS NOT TRUE`,
			`SELECT 'O'secret', 'D'Arcy'`:                                                           `SELECT ...`,
			`SELECT 'secret`:                                                                        `SELECT ...`,
			`SELECT 'it\'s secret', 'that\'s too'`:                                                  `SELECT ...`,
			`SELECT a LIKE $$secret$$ ESCAPE '\' FROM b`:                                            `SELECT a LIKE ? ESCAPE ? FROM b`,
		},
		MySQL: {
			"SELECT `a` WHERE b = \"secret\" AND c = 0xABCD":        "SELECT `a` WHERE b = ? AND c = ?",
			`SELECT a WHERE b = 'c:\\' AND d = 'secret' # secret`:   `SELECT a WHERE b = ? AND d = ?`,
			`SELECT a WHERE b = 'c:\' AND d = 'secret' AND e = '\'`: `SELECT a WHERE b = ...`,
			`SELECT a WHERE b IN (1, 'c:\', ') secret')`:            `SELECT a WHERE b IN (...`,
		},
		SQLite: {
			`SELECT "a", "b" WHERE b = "secret" AND c = "d"."e"`:                   `SELECT "a", "b" WHERE b = ? AND c = "d"."e"`,
			`SELECT "a@b.c", ifnull("a", "secret") WHERE b IN ("secret", "other")`: `SELECT ?, ifnull("a", ?) WHERE b IN (...)`,
			`SELECT 1 WHERE "a" BETWEEN "secret" AND "other" AND "b"`:              `SELECT ? WHERE "a" BETWEEN ? AND ? AND "b"`,
		},
	} {
		for text, want := range cases {
			assert.Equal(t, want, Shape(text, syntax))
		}
	}
}

func TestAListIsARunOfArgumentsThatStandNowhereElse(t *testing.T) {
	for _, c := range []struct {
		syntax Syntax
		where  string
		want   [][2]int
	}{
		{MySQL, `a = ? AND b IN (?, ?, ?) AND c NOT IN (?,?) AND d IN (?)`, [][2]int{{1, 4}, {4, 6}}},
		{MySQL, `a IN (?, ? + 1, ?) AND field(a, ?, ?)`, nil},
		{Postgres, `a IN ($2, $3) AND b = $1`, [][2]int{{1, 3}}},
		{Postgres, `a IN ($1, $2) ORDER BY a = $1`, nil},
		{SQLite, `a IN (?, ?) AND b = ?1`, nil},
		{SQLite, `a IN (:x, :y)`, nil},
	} {
		query, err := Parse(`SELECT 1 FROM t WHERE `+c.where, c.syntax)
		require.NoError(t, err)
		assert.Equal(t, c.want, query.Lists, c.where)
	}
}
