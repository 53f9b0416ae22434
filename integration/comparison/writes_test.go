package comparison

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache/integration/databases"
)

// A write is a kind of change. In its SQL, {author}, {post}, {topic}, {slot} and {n} stand for random values, and a
// semicolon separates the statements of one transaction.
type write struct {
	sql      string
	rollBack bool
	inShell  bool // it goes through the database's command-line client
	delayed  bool // triggers do not see it, so it holds at once only after Sync
}

var portableWrites = []write{
	{sql: "UPDATE authors SET name = 'name {n}' WHERE id = {author}"},
	{sql: "UPDATE authors SET seen = {n}"},
	{sql: "UPDATE authors SET seen = {n}, name = upper(name) WHERE id = {author}"},
	{sql: "DELETE FROM authors WHERE id = {author}"}, // cascades twice
	{sql: "INSERT INTO posts VALUES ({post}, {author}, {topic}, {n}, NULL)"},
	{sql: "UPDATE posts SET score = {n} WHERE id = {post}"},
	{sql: "UPDATE posts SET score = {n} WHERE id = {post}", inShell: true},
	{sql: "UPDATE posts SET score = score + 1"},
	{sql: "UPDATE posts SET author_id = {author} WHERE id = {post}"},
	{sql: "UPDATE posts SET topic = {topic} WHERE id = {post}"},
	{sql: "UPDATE posts SET topic = NULL WHERE id = {post}"},
	{sql: "DELETE FROM links WHERE post_id = 1; DELETE FROM posts WHERE id = 2; UPDATE posts SET id = 2 WHERE id = 1"},
	{sql: "DELETE FROM posts WHERE id = {post}"},
	{sql: "DELETE FROM posts WHERE topic = {topic}"},
	{sql: "INSERT INTO comments SELECT id, {n}, score FROM posts WHERE author_id = {author}"},
	{sql: "UPDATE comments SET post_id = {post}, n = n + {n} WHERE post_id = {post}"},
	{sql: "DELETE FROM comments"},
	{sql: "UPDATE links SET post_id = {post} WHERE id = {slot}"},
	{sql: "UPDATE posts SET score = {n} WHERE id = {post}; DELETE FROM comments WHERE post_id = {post}", rollBack: true},
	{sql: "UPDATE posts SET score = {n} WHERE id = {post}; SAVEPOINT s; DELETE FROM posts; ROLLBACK TO SAVEPOINT s; " +
		"UPDATE comments SET stars = {n} WHERE post_id = {post}"},
	{sql: "UPDATE counters SET n = n + 1 WHERE id = 1"},
}

var postgresWrites = []write{
	{sql: "INSERT INTO posts VALUES ({post}, {author}, {topic}, {n}, NULL) " +
		"ON CONFLICT (id) DO UPDATE SET author_id = excluded.author_id, topic = excluded.topic"},
	{sql: "UPDATE posts SET score = stars + {n} FROM comments WHERE post_id = id AND author_id = {author}"},
	{sql: "WITH gone AS (DELETE FROM comments WHERE post_id = {post} RETURNING post_id) " +
		"UPDATE posts SET score = {n} WHERE id IN (SELECT post_id FROM gone)"},
	{sql: "INSERT INTO comments SELECT {post}, n, 1 FROM generate_series(1000000, 1003000) n; DELETE FROM comments WHERE n > 1000001"},
	{sql: "DELETE FROM links WHERE id = 9;\nCOPY links FROM stdin;\n9\t\\N\n\\.\n", inShell: true},
	{sql: "TRUNCATE comments"},
	{sql: "TRUNCATE posts CASCADE"},
	{sql: "ALTER TABLE comments ALTER stars TYPE INT USING stars + 1", delayed: true},
	{sql: "ALTER TABLE posts DISABLE TRIGGER USER; UPDATE posts SET score = {n}; ALTER TABLE posts ENABLE TRIGGER USER", delayed: true},
}

var mysqlWrites = []write{
	{sql: "INSERT INTO posts VALUES ({post}, {author}, {topic}, {n}, {slot}) ON DUPLICATE KEY UPDATE author_id = {author}, topic = {topic}"},
	{sql: "REPLACE INTO posts VALUES ({post}, {author}, {topic}, {n}, {slot})"},
	{sql: "UPDATE posts JOIN comments ON post_id = id SET score = {n}, stars = {n} WHERE author_id = {author}"},
	{sql: "DELETE p FROM posts p JOIN authors a ON a.id = author_id WHERE a.id = {author}"},
	{sql: "TRUNCATE comments", delayed: true},
}

var sqliteWrites = []write{
	{sql: "INSERT INTO posts VALUES ({post}, {author}, {topic}, {n}, NULL) " +
		"ON CONFLICT (id) DO UPDATE SET author_id = excluded.author_id, topic = excluded.topic"},
	{sql: "REPLACE INTO posts VALUES ({post}, {author}, {topic}, {n}, {slot})"},
	{sql: "UPDATE OR REPLACE posts SET slot = {slot} WHERE id = {post}"},
	{sql: "UPDATE posts SET score = stars + {n} FROM comments WHERE post_id = id AND author_id = {author}"},
}

// refused matches the errors that random writes earn. Any other, such as one from a trigger, fails the test.
var refused = regexp.MustCompile(`(?i)duplicate|unique|foreign key|deadlock`)

// A writer changes the database through a plain connection, knowing nothing of caches.
type writer struct {
	db     *databases.Database
	random *rand.Rand
	deck   []write         // what is left of this round, in which each kind of write is made once
	open   map[int]*sql.Tx // long transactions, by the counter that each has changed
}

func (w *writer) kinds() []write {
	own := sqliteWrites
	switch {
	case w.db.IsPostgres():
		own = postgresWrites
	case w.db.IsMySQL():
		own = mysqlWrites
	}
	return append(append([]write(nil), portableWrites...), own...)
}

var placeholder = regexp.MustCompile(`\{\w+\}`)

func (w *writer) fillIn(statements string) string {
	limits := map[string]int{"{author}": authors, "{post}": posts, "{slot}": posts, "{n}": 100_000}
	return placeholder.ReplaceAllStringFunc(statements, func(name string) string {
		if name == "{topic}" {
			return "'" + topics[w.random.IntN(len(topics))] + "'"
		}
		return strconv.Itoa(1 + w.random.IntN(limits[name]))
	})
}

// next makes a write of the next kind, and returns it with its values filled in.
func (w *writer) next(t *testing.T) write {
	t.Helper()
	if len(w.deck) == 0 {
		w.deck = w.kinds()
		w.random.Shuffle(len(w.deck), func(i, j int) { w.deck[i], w.deck[j] = w.deck[j], w.deck[i] })
	}
	kind := w.deck[0]
	w.deck = w.deck[1:]
	made := kind
	for range 5 { // until the values suit the rows that are there
		made.sql = w.fillIn(kind.sql)
		if kind.inShell {
			w.db.Shell(t, made.sql+";")
			break
		}
		err := w.transact(made)
		if err == nil {
			break
		}
		require.Regexp(t, refused, err.Error(), made.sql)
	}
	return made
}

func (w *writer) transact(made write) error {
	tx, err := w.db.DB.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // fails after a commit
	for statement := range strings.SplitSeq(made.sql, ";") {
		if _, err := tx.Exec(statement); err != nil {
			return err
		}
	}
	if made.rollBack {
		return nil
	}
	return tx.Commit()
}

// refill puts back rows that were deleted, but for one post, which is left for inserts.
func (w *writer) refill(t *testing.T) {
	t.Helper()
	insert := func(table, rows string) {
		statement := "INSERT INTO " + table + " " + w.fillIn(rows) + " ON CONFLICT DO NOTHING"
		if w.db.IsMySQL() {
			statement = "INSERT IGNORE INTO " + table + " " + w.fillIn(rows)
		}
		w.db.Exec(t, statement)
	}
	insert("authors", "VALUES (1, 'name {n}', 0), (2, 'name {n}', 0), (3, 'name {n}', 0)")
	var rows []string
	for _, i := range w.random.Perm(posts)[1:] {
		rows = append(rows, fmt.Sprintf("(%d, {author}, {topic}, {n}, %[1]d)", i+1))
	}
	insert("posts", "VALUES "+strings.Join(rows, ", "))
	insert("comments", "SELECT id, 0, score FROM posts WHERE true")
	insert("links", "SELECT id, id FROM posts WHERE true")
}

// toggle begins a long transaction that changes a counter, or ends the one that has it. Later transactions commit
// while it is open, so commits come out of order.
func (w *writer) toggle(t *testing.T, id int) (did string) {
	t.Helper()
	tx := w.open[id]
	delete(w.open, id)
	switch {
	case tx == nil:
		tx, err := w.db.DB.Begin()
		require.NoError(t, err)
		w.open[id] = tx
		_, err = tx.Exec(fmt.Sprintf("UPDATE counters SET n = n + 1 WHERE id = %d", id))
		require.NoError(t, err)
		return "began a long transaction"
	case w.random.IntN(4) == 0:
		require.NoError(t, tx.Rollback())
		return "rolled back a long transaction"
	default:
		require.NoError(t, tx.Commit())
		return "committed a long transaction"
	}
}
