package comparison

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/gencache/gencache/integration/databases"
	"github.com/gencache/gencache/sqllog"
)

// Ids run from 1 to these. They are few, so that writes meet rows that have been read.
const authors, posts, counters = 3, 6, 4

// MySQL's default collations take the first two topics for one, and MariaDB's the first three.
var topics = []string{"go", "Go", "go ", "café"}

var schema = []string{
	`CREATE TABLE authors (id BIGINT PRIMARY KEY, name VARCHAR(40) NOT NULL, seen INT NOT NULL DEFAULT 0)`,
	`CREATE TABLE posts (id BIGINT PRIMARY KEY, author_id BIGINT NOT NULL, topic VARCHAR(40), score INT NOT NULL,
		slot INT UNIQUE, FOREIGN KEY (author_id) REFERENCES authors (id) ON DELETE CASCADE)`,
	`CREATE TABLE comments (post_id BIGINT, n INT, stars INT NOT NULL, PRIMARY KEY (post_id, n),
		FOREIGN KEY (post_id) REFERENCES posts (id) ON DELETE CASCADE ON UPDATE CASCADE)`,
	`CREATE TABLE links (id BIGINT PRIMARY KEY, post_id BIGINT,
		FOREIGN KEY (post_id) REFERENCES posts (id) ON DELETE SET NULL)`,
	`CREATE VIEW scores AS SELECT author_id, sum(score) AS total FROM posts GROUP BY author_id`,
	`CREATE TABLE counters (id BIGINT PRIMARY KEY, n BIGINT NOT NULL)`,
	`INSERT INTO counters VALUES (1, 0), (2, 0), (3, 0), (4, 0)`,
}

var tables = []sqllog.Table{
	{Name: "authors", By: []string{"id"}, Ignore: []string{"seen"}},
	{Name: "posts", By: []string{"id", "author_id", "topic"}},
	{Name: "comments"},
	{Name: "links"},
	{Name: "counters"},
}

// A question is a query with its argument, if it has one.
type question struct {
	query string
	value any
}

func (q question) String() string { return fmt.Sprintf("%s [%#v]", q.query, q.value) }

func counter(id int) question {
	return question{"SELECT n FROM counters WHERE id = ?", id}
}

func commentsOf(post int) question {
	return question{"SELECT n, stars FROM comments WHERE post_id = ? ORDER BY n", post}
}

var questions = func() []question {
	all := []question{
		{query: "SELECT count(*), sum(stars) FROM comments"},
		{query: "SELECT author_id, total FROM scores ORDER BY author_id"},
		{query: "SELECT id, post_id FROM links ORDER BY id"},
		{query: "SELECT name FROM authors a WHERE EXISTS (SELECT 1 FROM posts WHERE author_id = a.id) ORDER BY id"},
		// These read more of the table than the rows that they name.
		{"SELECT b.id FROM posts a JOIN posts b ON b.author_id = a.author_id WHERE a.id = ? ORDER BY b.id", 1},
		{"SELECT total FROM scores s JOIN posts p ON p.author_id = s.author_id WHERE p.id = ?", 2},
	}
	for id := 1; id <= authors; id++ {
		all = append(all,
			question{"SELECT name FROM authors WHERE id = ?", id},
			question{"SELECT id, score FROM posts WHERE author_id = ? ORDER BY id", id})
	}
	for id := 1; id <= posts; id++ {
		all = append(all, commentsOf(id),
			question{"SELECT topic, score, slot, name FROM posts p JOIN authors a ON a.id = author_id WHERE p.id = ?", id},
			question{"SELECT id FROM links WHERE post_id = ? ORDER BY id", id})
	}
	for _, topic := range topics {
		all = append(all, question{"SELECT id, score FROM posts WHERE topic = ? ORDER BY id", topic})
	}
	for id := 1; id <= counters; id++ {
		all = append(all, counter(id))
	}
	return all
}()

// ask returns the question's rows as text, one to a line.
func (q question) ask(ctx context.Context, e databases.Engine, db *sql.DB) (string, error) {
	var args []any
	if q.value != nil {
		args = append(args, q.value)
	}
	rows, err := db.QueryContext(ctx, e.Rebind(q.query), args...)
	if err != nil {
		return "", err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return "", err
	}
	var answer strings.Builder
	values, into := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range values {
		into[i] = &values[i]
	}
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return "", err
		}
		for _, v := range values {
			answer.WriteString(v.String + ",")
		}
		answer.WriteString("\n")
	}
	return answer.String(), rows.Err()
}
