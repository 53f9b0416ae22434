package sqltext

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var seeds = []string{
	`SELECT f(a.b) FROM "c" d, (e)`, `)],; $a$ E'\`, `1.e`, `@a <@b @@c ?1 :d $e`, "/* /* */ -- \n#`",
	`WITH RECURSIVE w (a) AS (TABLE t) CYCLE a SET b USING c SELECT * FROM w x (y), LATERAL f(1) WITH ORDINALITY`,
	`SELECT a.* FROM a LEFT JOIN (b JOIN c USING (id)) ON (b.x = a.x AND c.y IN (1, -2, NULL)) WHERE a.x = ANY ($1::int[])`,
	`SELECT 1 FROM a USE INDEX (i) WHERE CAST(? AS text) = x AND y BETWEEN 1 AND 2 AND z = uuid_to_bin(?, 1) UNION SELECT 2`,
}

// Every statement of an application passes through the tokenizer.
func FuzzTokensCoverTheTextInOrder(f *testing.F) {
	for _, text := range seeds {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, syntax := range syntaxes {
			tokens, _ := Split(text, syntax)
			end := 0
			for _, token := range tokens {
				require.True(t, end <= token.Start && token.Start < token.End && token.End <= len(text), "%+v", token)
				skipped, err := Split(text[end:token.Start]+" ", syntax)
				require.NoError(t, err)
				require.Empty(t, skipped, "only spaces and comments lie between tokens")
				end = token.End
			}
		}
	})
}

func FuzzAnyTextGivesAConsistentQuery(f *testing.F) {
	for _, text := range seeds {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, syntax := range syntaxes {
			Shape(text, syntax)
			_, _ = ParseFunction(text, syntax)
			query, err := Parse(text, syntax)
			if err != nil {
				continue
			}
			inBlock := map[int]bool{}
			for _, b := range query.Blocks {
				for _, s := range b.Sources {
					require.Less(t, s.Mention, len(query.Tables))
					require.False(t, s.Mention >= 0 && inBlock[s.Mention], "a mention is in two blocks")
					inBlock[s.Mention] = true
				}
				for _, e := range b.Equalities {
					require.LessOrEqual(t, max(e.Narrows.To, e.Column.Visible.To, e.Other.Visible.To), len(b.Sources))
				}
			}
		}
	})
}

// Whatever a condition is, it proves nothing once it is one side of an OR.
func FuzzAnAlternativeProvesNothing(f *testing.F) {
	for _, condition := range []string{`a = 1`, `a = 1 AND b IN (?, 'c')`, `CASE WHEN a THEN b END AND (c = d)`, `a BETWEEN 1 AND 2 AND b = 3`} {
		f.Add(condition)
	}
	f.Fuzz(func(t *testing.T, condition string) {
		for _, syntax := range syntaxes {
			if !isOneExpression(condition, syntax) {
				continue
			}
			query, err := Parse("SELECT 1 FROM t WHERE "+condition+"\n + 0 OR z", syntax)
			if err == nil && len(query.Blocks) > 0 && query.Blocks[0].Sources[0].Mention == 0 {
				require.Empty(t, query.Blocks[0].Equalities)
			}
		}
	})
}

// isOneExpression reports whether text has nothing that could end a WHERE clause, or be read in two ways.
func isOneExpression(text string, syntax Syntax) bool {
	tokens, err := Split(text, syntax)
	for _, t := range tokens {
		if t.Is(";", "group", "having", "order", "limit", "window", "offset", "fetch", "union", "intersect", "except") {
			return false
		}
	}
	return err == nil && !strings.ContainsAny(text, "\\\x00")
}
