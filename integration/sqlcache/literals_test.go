package sqlcache_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/sqlcache"
)

// secrets are the values that the queries here hold: a word, its bytes in hexadecimal and in binary, and a number.
var secrets = []string{"secret", "736563726574", "0111001101100101", "7654321"}

// These are conditions that the databases accept.
var (
	commonLiterals = []string{
		`title = 'secret'`, `title IN ('it''s secret', 'secret')`, `views IN (7654321, -7654321.7654321, .7654321, 7654321e-3)`,
		"title = /* secret */ 'a' -- it's secret\n",
	}
	mySQLLiterals = []string{
		`title = "secret" OR title IN ("a ""secret""", concat("secret", "secret" "secret"))`,
		`title IN (x'736563726574', 0x736563726574, b'0111001101100101', 0b0111001101100101)`,
		`title IN (N'secret', _utf8'secret', _utf8mb4 "secret", _binary 0x736563726574)`,
		"title = 'a' # it's secret\n",
		`title = 'a' /*! OR title = 'secret' */ /*M! OR title = 'secret' */ /*+ secret */`,
		`title = 'it\'s secret'`, `title = "a \"secret\""`, `title = 'c:\\' OR title = 'secret'`,
		// Without backslash escapes, the word would stand outside the quotes.
		`title = 'it\'s a secret(1) #tag'`, `title = 'it\'s; secret, it\'s'`, `title = "\" from secret -- "`,
	}
	postgresLiterals = []string{
		`title IN (E'secret\n', U&'secret\0021', U&'secret!0021' UESCAPE '!', N'secret')`,
		`title IN ($$it's secret$$, $tag$ $$ secret $tag$)`,
		`title IN (x'736563726574'::text, B'0111001101100101'::text, '\x736563726574'::bytea::text)`,
		"title = /* /* */ secret */ 'a'\n'secret'",
		`title = E'it\'s secret'`, "title = E'a'\n'it\\'s a secret(1) --'",
		// With backslash escapes, the word would stand outside the quotes.
		`title = 'c:\' OR title = ' secret(1) --'`, `title = 'c:\' OR title = '; secret --'`,
	}
	sqliteLiterals = []string{`title = x'736563726574' OR views = 0x736563726574`, `title = 'c:\' OR title = 'secret'`}
)

// These are conditions that no database accepts, and that its error may quote.
var brokenLiterals = []string{
	`title = 'secret`, `title = 'it\'s a secret(1)' AND '`, `title = 'O'secret(1)' OR title = 'D'Arcy'`, `no_such = 'secret'`,
}

// requireNoSecret looks at all that is shown of the queries.
func (v *view) requireNoSecret(after string) {
	v.t.Helper()
	shown := fmt.Sprintf("%s\n%+v\n%s", v.page(), v.store.Stats().Queries, v.logged.String())
	for line := range strings.Lines(strings.ToLower(shown)) {
		for _, secret := range secrets {
			require.NotContains(v.t, line, secret, after)
		}
	}
}

// try runs a query by itself and in a loader, and checks that its values show nowhere.
func (v *view) try(condition string, args ...any) error {
	v.t.Helper()
	text := `SELECT id FROM posts WHERE ` + condition
	err := v.query(v.t.Context(), v.Rebind(text), args...)
	_ = v.load(fmt.Sprint("loader ", len(v.store.Stats().Caches)), text, args...) // it fails if the query does
	v.requireNoSecret(condition)
	return err
}

func TestNoLiteralIsShown(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		own := sqliteLiterals
		if a.IsPostgres() {
			own = postgresLiterals
		} else if a.IsMySQL() {
			own = mySQLLiterals
		}
		v := a.startView(sqlcache.Options{})
		for _, condition := range append(own, commonLiterals...) {
			assert.NoError(t, v.try(condition), condition)
		}
		for _, condition := range brokenLiterals {
			assert.Error(t, v.try(condition), condition)
		}
		assert.Contains(t, v.page(), "SELECT id FROM posts WHERE title = ?")
	}, everyFront...)
}

func TestNoLiteralIsShownWithoutBackslashEscapes(t *testing.T) {
	each(t, func(t *testing.T, a *app) {
		a.dsn += "&sql_mode=NO_BACKSLASH_ESCAPES"
		v := a.startView(sqlcache.Options{})
		for _, second := range []string{`'secret'`, `' secret(1) #'`, `'; secret #'`, `'secret' OR title = '\'`} {
			assert.NoError(t, v.try(`title = 'c:\' OR title = `+second))
		}
	}, viaMariaDB, viaMySQL)
}

func TestNoArgumentIsShown(t *testing.T) {
	test := func(t *testing.T, a *app) {
		a.Exec(t, `CREATE INDEX by_title ON posts (title)`, `INSERT INTO posts VALUES (7654321, 1, 'secret', 0)`)
		v := a.startView(sqlcache.Options{})
		for column, value := range map[string]any{"id": 7654321, "title": "secret"} {
			text := `SELECT views FROM posts WHERE ` + column + ` = ?`
			v.awaitHit(text, value)
			a.Exec(t, `UPDATE posts SET views = views + 1 WHERE id = 7654321`)
			v.call(text, value)
			assert.Contains(t, v.page(), "sql:posts/"+column+"=?")
		}
		assert.NoError(t, v.try(`title = ?`, `it's a "secret" \`))
		assert.Error(t, v.try(`id = ?`, struct{ secret string }{"secret"}))
		_ = v.try(`id = ?`, "secret") // PostgreSQL's error quotes it
	}
	t.Run("as usual", func(t *testing.T) { each(t, test, everyFront...) })
	t.Run("interpolated", func(t *testing.T) {
		each(t, func(t *testing.T, a *app) {
			if a.IsMySQL() {
				a.dsn += "&interpolateParams=true"
			} else {
				a.dsn += "&default_query_exec_mode=simple_protocol"
			}
			test(t, a)
		}, viaPgxcache, viaMariaDB, viaMySQL)
	})
}
