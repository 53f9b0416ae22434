package session

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/internal/sql/catalog"
	"github.com/gencache/gencache/internal/sql/sqltext"
)

const (
	pg     = sqltext.Postgres
	mySQL  = sqltext.MySQL
	sqlite = sqltext.SQLite
)

func TestTheTablesThatAStatementWritesAreFound(t *testing.T) {
	for _, c := range []struct {
		syntax       sqltext.Syntax
		text, tables string
	}{
		{pg, `INSERT INTO public."Posts" (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET n = 2`, "posts"},
		{pg, `UPDATE ONLY posts p SET n = 1 FROM authors a WHERE a.id = p.author_id`, "posts"},
		{pg, `/* note */ DELETE FROM posts USING authors;`, "posts"},
		{pg, `WITH gone AS (DELETE FROM a RETURNING *) INSERT INTO b SELECT * FROM gone`, "a b"},
		{pg, `WITH RECURSIVE r(n) AS (SELECT 1) CYCLE n SET c USING p UPDATE a SET n = 1`, "a"},
		{pg, `MERGE INTO a USING b ON a.id = b.id WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT (id) VALUES (1)`, "a"},
		{pg, `COPY a (id) FROM STDIN`, "a"},
		{pg, `COPY (DELETE FROM a RETURNING *) TO STDOUT`, "a"},
		{pg, `UPDATE a SET n = 1; DELETE FROM b`, "a b"},
		{mySQL, "INSERT LOW_PRIORITY IGNORE `a` (id) VALUES (1) ON DUPLICATE KEY UPDATE n = VALUES(n)", "a"},
		{mySQL, `REPLACE a SET id = 1, n = 2`, "a"},
		{mySQL, `DELETE QUICK FROM a ORDER BY x, y LIMIT 1`, "a"},
		{sqlite, `INSERT OR REPLACE INTO main.a VALUES (1)`, "a"},
		{sqlite, `WITH w AS (SELECT 1) UPDATE OR IGNORE [a] SET n = 1`, "a"},
	} {
		st := parse(c.text, c.syntax)
		assert.Equal(t, c.tables, strings.Join(st.tables, " "), c.text)
		assert.Equal(t, writes, st.effects, c.text)
		assert.Empty(t, st.calls, c.text)
		assert.False(t, st.IsQuery(), c.text)
	}
}

func TestWhatElseAStatementDoesIsFound(t *testing.T) {
	for _, c := range []struct {
		syntax sqltext.Syntax
		text   string
		want   effects
	}{
		{pg, `SELECT replace(a, 'x', 'y'), t.update, 1 AS delete, merge FROM t`, 0},
		{pg, `SELECT 'DELETE FROM a' -- FOR UPDATE`, 0},
		{pg, `-- ping`, 0},
		{pg, `COPY a TO STDOUT`, 0},
		{pg, `EXPLAIN DELETE FROM a`, 0},
		{pg, `EXPLAIN (ANALYZE) DELETE FROM a`, unknownFunction},
		{pg, `SELECT * FROM a FOR NO KEY UPDATE OF a`, locks},
		{pg, `SELECT * FROM a FOR UPDATE SKIP LOCKED`, locks},
		{pg, `LOCK a`, locks},
		{pg, `SELECT * INTO TEMP b FROM a`, unknownCode},
		{pg, `SET LOCAL ROLE guest`, changesSession},
		{pg, `SET TRANSACTION ISOLATION LEVEL SERIALIZABLE`, changesSession | changesIsolation},
		{pg, `TRUNCATE a`, changesSchema | writesAny},
		{pg, `REVOKE ALL ON a FROM guest`, changesSchema | writesAny},
		{pg, `CREATE TEMP TABLE IF NOT EXISTS a (id int)`, changesSession | locks},
		{pg, `CALL p()`, unknownCode},
		{pg, `BEGIN; SELECT 1`, mayBegin | mayEnd | locks},
		{pg, `SELECT 'unclosed`, anything},
		{mySQL, `UPDATE a JOIN b USING (id) SET b.n = 1`, writes | writesAny},
		{mySQL, `DELETE b FROM a JOIN b USING (id)`, writes | writesAny},
		{mySQL, `SELECT * FROM a LOCK IN SHARE MODE`, locks},
		{mySQL, `SELECT FOUND_ROWS()`, readsLast},
		{mySQL, `SELECT @@session.warning_count`, readsLast},
		{mySQL, `SELECT a.error_count FROM a`, 0},
		{mySQL, `SHOW WARNINGS`, readsLast},
		{mySQL, `SET @@autocommit = 0`, changesSession | changesAutocommit | mayBegin | mayEnd},
		{mySQL, `SET @@transaction_isolation = 'READ-UNCOMMITTED'`, changesSession | changesIsolation},
		{mySQL, `SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED`, changesSession},
		{mySQL, `ALTER TABLE a ADD n int`, changesSchema | writesAny | mayEnd},
		{mySQL, `CALL p()`, anything},
		{mySQL, `BEGIN NOT ATOMIC DO 1`, anything},
		{mySQL, `SET STATEMENT max_statement_time = 1 FOR DELETE FROM a`, anything},
		{mySQL, `/*!40101 SET NAMES utf8 */`, anything},
		{sqlite, `PRAGMA case_sensitive_like = 1`, changesSession},
	} {
		assert.Equal(t, c.want, parse(c.text, c.syntax).effects, c.text)
	}
}

func TestTransactionControlIsRecognised(t *testing.T) {
	type control struct {
		command   command
		isolation isolation
		chains    bool
		savepoint string
	}
	for text, want := range map[string]control{
		`begin;`: {command: begin},
		`START TRANSACTION READ ONLY, ISOLATION LEVEL READ COMMITTED`: {command: begin, isolation: readCommitted},
		`BEGIN ISOLATION LEVEL REPEATABLE READ`:                       {command: begin, isolation: otherLevel},
		`END`:                                                         {command: commit},
		`COMMIT AND CHAIN`:                                            {command: commit, chains: true},
		`ROLLBACK AND NO CHAIN`:                                       {command: rollback},
		`ROLLBACK WORK TO SAVEPOINT "A"`:                              {command: rollbackTo, savepoint: "a"},
		`RELEASE a`:                                                   {command: release, savepoint: "a"},
		`PREPARE TRANSACTION 'a'`:                                     {command: rollback},
		`COMMIT PREPARED 'a'`:                                         {},
		`CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT 1; END`: {},
	} {
		st := parse(text, pg)
		assert.Equal(t, want, control{st.command, st.isolation, st.chains, st.savepoint}, text)
	}
}

func TestCallsAreToldFromListsOfColumns(t *testing.T) {
	st := parse(`WITH w(a) AS (VALUES (f(1))) SELECT s.g(a), f(2) FROM w AS v(a) WHERE a IN (1) AND (h())`, pg)
	require.Equal(t, []sqltext.Name{{Name: "f"}, {Schema: "s", Name: "g"}, {Name: "h"}}, st.calls)
}

func TestAWriteReachesWhatItsForeignKeysChange(t *testing.T) {
	c := catalog.New()
	add := func(name string) *catalog.Table {
		table := &catalog.Table{TableName: catalog.TableName{Schema: "s", Name: name}}
		table.Watch = &catalog.Watch{Table: table}
		c.Add(table)
		return table
	}
	authors, posts, comments := add("authors"), add("posts"), add("comments")
	add("audited").WritesElsewhere = true
	add("shown").IsView = true
	authors.Cascades = []*catalog.Table{posts}
	posts.Cascades = []*catalog.Table{comments, posts}

	for name, want := range map[string]int{"authors": 3, "posts": 2, "comments": 1} {
		hashes, known := writtenTables(c, []string{name})
		require.True(t, known)
		require.Len(t, hashes, want, name)
	}
	for _, name := range []string{"audited", "shown", "missing"} {
		_, known := writtenTables(c, []string{"posts", name})
		require.False(t, known, name)
	}
}

func TestTheCacheOfStatementsKeepsThoseInUseWithinItsBound(t *testing.T) {
	var p Pool
	p.syntax = pg
	hot := p.Statement(`SELECT 1`)
	for i := range 20_000 {
		p.Statement(`SELECT 1, ` + strconv.Itoa(i))
		if i%1000 == 0 {
			require.Same(t, hot, p.Statement(`SELECT 1`))
		}
	}
	require.LessOrEqual(t, len(p.statements.new)+len(p.statements.old), 2*generationBytes/statementOverhead)
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{`INSERT OR`, `UPDATE a.`, `WITH w(`, `COPY`, `CREATE TEMP TABLE IF`, `ROLLBACK TO`, `SET @@`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, syntax := range []sqltext.Syntax{pg, mySQL, sqlite} {
			if st := parse(text, syntax); st.IsQuery() {
				require.Zero(t, st.effects)
				require.Equal(t, noCommand, st.command)
			}
		}
	})
}
