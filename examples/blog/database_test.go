package main

import (
	"crypto/rand"
	"database/sql"
	"html"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/examples/internal/crm"
	"github.com/gencache/gencache/examples/internal/sqldb"
)

// newPostgres returns the DSN of a new database on the server that scripts/with-databases runs.
func newPostgres(t *testing.T) string {
	dsn := os.Getenv("GENCACHE_POSTGRES_DSN")
	if dsn == "" {
		lacking(t, "GENCACHE_POSTGRES_DSN")
	}
	admin, err := sql.Open("pgx", dsn)
	require.NoError(t, err)
	name := "blog_" + strings.ToLower(rand.Text())
	_, err = admin.Exec("CREATE DATABASE " + name)
	require.NoError(t, err)
	t.Cleanup(func() {
		_, err := admin.Exec("DROP DATABASE " + name + " WITH (FORCE)")
		assert.NoError(t, err)
		assert.NoError(t, admin.Close())
	})
	u, err := url.Parse(dsn)
	require.NoError(t, err)
	u.Path = name
	return u.String()
}

// runInShell runs a line in sh, with more variables in its environment.
func runInShell(t *testing.T, line string, variables ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-c", line)
	cmd.Env = append(os.Environ(), variables...)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s: %s", line, output)
}

// onEachDatabase runs a test on SQLite and on PostgreSQL. It gets a function that runs a line in sh.
func onEachDatabase(t *testing.T, test func(t *testing.T, s settings, sh func(string))) {
	run := func(t *testing.T, s settings) {
		test(t, s, func(line string) { runInShell(t, line, "DSN="+s.postgres) })
	}
	t.Run("SQLite", func(t *testing.T) {
		findProgram(t, "sqlite3")
		run(t, settings{db: filepath.Join(t.TempDir(), "it's a $blog.db")})
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		findProgram(t, "psql")
		run(t, settings{postgres: newPostgres(t)})
	})
}

func TestTheShellCommandOnThePageShowsOnTheNextReload(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, s settings, sh func(string)) {
		c := start(t, s)
		sh(html.UnescapeString(regexp.MustCompile(`<pre id="shell">(.*)</pre>`).FindStringSubmatch(c.get("/").body)[1]))
		page := c.get("/")
		assert.Equal(t, []string{"From the shell."}, page.texts(shownComment)["2"])
		assert.Equal(t, 3, page.totals().Rebuilt)
		assert.Equal(t, 1, page.labels()["post rebuilt: touched sql:comments/post_id=1"])
		assert.Equal(t, map[string]int{"site hit": 1}, c.get("/").labels())
	})
}

func TestEveryKindOfWriteInAShellGivesWhatANewCopyShows(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, s settings, sh func(string)) {
		c := start(t, s).withoutXray()
		before := c.get("/").header.Get("ETag")
		for _, statement := range []string{
			`UPDATE posts SET title = 'Retitled' WHERE id = 3`,
			`UPDATE posts SET author_id = 2 WHERE id = 3`,
			`UPDATE authors SET name = 'Renamed' WHERE id = 5`,
			`INSERT INTO comments VALUES (500, 4, 12, 'Added')`,
			`UPDATE authors SET name = 'Renamed too' WHERE id = 12`,
			`UPDATE comments SET post_id = 5 WHERE id = 500`,
			`DELETE FROM comments WHERE id = 1`,
			`UPDATE comments SET body = body || '.'`,
			`DELETE FROM comments WHERE post_id = 20; DELETE FROM posts WHERE id = 20`,
		} {
			sh(c.blog.shell + ` "` + statement + `"`)
			got := c.get("/").header.Get("ETag")
			assert.NotEqual(t, before, got, statement)
			t.Run("compare", func(t *testing.T) {
				assert.Equal(t, start(t, s).withoutXray().get("/").header.Get("ETag"), got, statement)
			})
			before = got
		}
	})
}

func TestAnAuthorWhoIsInsertedAfterTheirCommentShows(t *testing.T) {
	findProgram(t, "sqlite3")
	c := start(t, settings{})
	shell := func(statement string) { runInShell(t, c.blog.shell+` "`+statement+`"`) }
	shell(`INSERT INTO comments VALUES (500, 4, 99, 'Early')`) // the shell checks no foreign keys
	c.get("/")
	shell(`INSERT INTO authors VALUES (99, 'Sample Egret', false)`)
	assert.Equal(t, []string{"Sample Egret"}, c.get("/").texts(shownAuthor)["99"])
}

func TestAWriteToAColumnThatNoFragmentShowsRebuildsNothing(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, s settings, sh func(string)) {
		c := start(t, s)
		c.get("/")
		sh(c.blog.shell + ` "UPDATE authors SET admin = true WHERE id = 2"`)
		page := c.as("user=2").get("/")
		assert.Equal(t, map[string]int{"site hit": 1}, page.labels())
		assert.Contains(t, page.body, `id="role">As the admin,`)
	})
}

func TestAnOddValueInAnyColumnFailsNoPage(t *testing.T) {
	c := start(t, settings{db: filepath.Join(t.TempDir(), "blog.db")})
	shell := c.blog.service.DB // a pool without the cache
	conn, err := shell.Conn(t.Context())
	require.NoError(t, err)
	defer conn.Close()
	run := func(statement string) {
		_, err := conn.ExecContext(t.Context(), statement)
		require.NoError(t, err, statement)
	}
	run(`PRAGMA foreign_keys = off`) // as in the sqlite3 shell
	c.submit(monday, "book", "09:00")

	for _, value := range []string{`'31.12.2030 9:00'`, `''`, `1.5`, `-1e300`, `x'ff00'`} {
		run(`UPDATE authors SET (name, admin) = (` + value + `, ` + value + `) WHERE id = 2`)
		run(`UPDATE posts SET (author_id, title, body) = (` + value + `, ` + value + `, ` + value + `) WHERE id = 1`)
		run(`UPDATE comments SET (author_id, body) = (` + value + `, ` + value + `) WHERE id = 2`)
		run(`UPDATE comments SET post_id = ` + value + ` WHERE id = 3`)
		run(`UPDATE crm_bookings SET guest = ` + value)
		day := `'` + crm.Next(time.Monday) + `'`
		run(`INSERT INTO crm_bookings VALUES (1, ` + day + `, NULL, 1), (1, ` + day + `, ` + value + `, 1), (1, ` + value + `, '12:00', 1)`)

		assert.Len(t, c.get("/").texts(shownComment), 179, value)
		assert.Contains(t, c.get(monday).body, `09:00</time><span>booked`, value)
		for _, path := range []string{"/comments/2", "/comments/3", "/authors"} {
			c.get(path)
		}
	}
	run(`UPDATE authors SET admin = 'TRUE' WHERE id = 2`)
	assert.Contains(t, c.as("user=2").get("/").body, `id="role">As the admin,`)
}

func TestADatabaseWithTheFormerTimestampsOpens(t *testing.T) {
	path := filepath.Join(t.TempDir(), "blog.db")
	db, err := sqldb.OpenSQLite(t.Context(), path, schema()+`
		ALTER TABLE posts ADD updated_at TIMESTAMP NOT NULL DEFAULT '2030-01-31 09:00:00';
		ALTER TABLE comments ADD updated_at TIMESTAMP NOT NULL DEFAULT '31.1.2030';`)
	require.NoError(t, err)
	require.NoError(t, db.Close())
	c := start(t, settings{db: path})
	c.submit("/comments/1", "body", "New.")
	assert.Equal(t, []string{"New."}, c.get("/").texts(shownComment)["1"])
}

func TestCopiesOnOneDatabaseNeedNoRedis(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, s settings, _ func(string)) {
		a, b := startTwo(t, s)
		b.get("/")
		b.get(monday)

		a.submit("/comments/12", "body", "From the first copy.")
		page := b.get("/")
		assert.Equal(t, []string{"From the first copy."}, page.texts(shownComment)["12"])
		assert.Equal(t, 3, page.totals().Rebuilt)

		a.submit("/authors", "id", "2", "name", "Sample Egret")
		page = b.get("/")
		assert.Equal(t, slices.Repeat([]string{"Sample Egret"}, 15), page.texts(shownAuthor)["2"])
		assert.Equal(t, 21, page.totals().Rebuilt)

		a.submit(monday, "book", "09:00")
		assert.Contains(t, b.get(monday).body, `name="cancel" value="09:00"`)
	})
}

func TestABadChoiceOfDatabaseIsNamed(t *testing.T) {
	s := settings{addr: "127.0.0.1:0", db: "blog.db", postgres: "postgres://sample:secret@127.0.0.1:port/blog"}
	require.ErrorContains(t, run(t.Context(), s, nil), "-db and -postgres")
	s.db = ""
	err := run(t.Context(), s, nil)
	require.ErrorContains(t, err, "-postgres")
	assert.NotContains(t, err.Error(), "secret")
}
