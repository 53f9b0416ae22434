-- SQLite and PostgreSQL both run this file.
CREATE TABLE site (id TEXT NOT NULL);
CREATE TABLE authors (id INTEGER PRIMARY KEY, name TEXT NOT NULL, admin BOOLEAN NOT NULL);
CREATE TABLE posts (
	id INTEGER PRIMARY KEY, author_id INTEGER NOT NULL REFERENCES authors,
	title TEXT NOT NULL, body TEXT NOT NULL);
CREATE TABLE comments (
	id INTEGER PRIMARY KEY, post_id INTEGER NOT NULL REFERENCES posts, author_id INTEGER NOT NULL REFERENCES authors,
	body TEXT NOT NULL);
CREATE INDEX comments_by_post ON comments (post_id);

-- Sample data: 12 authors, and 20 posts of 9 comments. Each post has comments by three of the authors.
WITH sample (n, name) AS (VALUES
	(0, 'Otter'), (1, 'Heron'), (2, 'Badger'), (3, 'Finch'), (4, 'Lynx'), (5, 'Newt'),
	(6, 'Marten'), (7, 'Wren'), (8, 'Hare'), (9, 'Stoat'), (10, 'Crane'), (11, 'Vole'))
INSERT INTO authors SELECT n + 1, 'Sample ' || name, n = 0 FROM sample;

WITH sample (n, title, body) AS (VALUES
	(0, 'A key is an identity and a version', 'Change the record and its key changes. The next read misses, and nobody deletes anything.'),
	(1, 'Dolls inside dolls', 'Comments sit in posts and posts in the site. An edit rebuilds three fragments and reuses the rest.'),
	(2, 'One read for each level', 'A page of 202 fragments is three levels deep, so it takes three reads of the cache and not 202.'),
	(3, 'Nothing under a hit is visited', 'When a post is found in the cache, its comments are not even loaded.'),
	(4, 'Holes for what is yours alone', 'The edit links differ for each user, and the fragments around them are shared.'),
	(5, 'When there is no row', 'Tour times come from a slow service. A generation stands in for their version.'),
	(6, 'Nobody calls Touch', 'Triggers report every write to the tables, whether the blog made it or a shell did.'),
	(7, 'A rename without a chain', 'A fragment that queries a name depends on that row. One update reaches them all, and what encloses them.'),
	(8, 'The query says what it reads', 'Its text shows the rows and the columns. A write to any others outdates nothing.'),
	(9, 'Two languages, two copies', 'The language is part of the identity of every fragment, at every depth.'),
	(10, 'Edit a template, deploy', 'A digest of the templates is the version of the whole cache.'),
	(11, 'One load for a crowd', 'A hundred visitors who miss together wait for one query.'),
	(12, 'Remembering a no', 'A building that does not exist is asked for once a minute at most.'),
	(13, 'An old answer beats none', 'If the service fails after a day, the last answer is served.'),
	(14, 'A second level', 'With Redis, a new process finds the fragments that the others built.'),
	(15, 'The database is the log', 'One check for each request brings every commit, from any copy of the blog. It takes no cookie.'),
	(16, 'When Redis is away', 'Pages cost more queries, and are still right.'),
	(17, 'Why did this miss?', 'A trace gives the reason for each key. The x-ray is made of nothing else.'),
	(18, 'Not modified', 'A browser that has the page already gets a 304 and no body.'),
	(19, 'One budget', 'All the caches of a store share its memory, and it evicts across them.'))
INSERT INTO posts SELECT n + 1, n * 3 % 12 + 1, title, body FROM sample;

WITH sample (n, body) AS (VALUES
	(0, 'Edit me with the x-ray on.'), (1, 'I am cached on my own.'),
	(2, 'So am I, and inside the post too.'), (3, 'Rename my author and I am rebuilt.'),
	(4, 'My neighbours can change without me.'), (5, 'My key holds my text.'),
	(6, 'My edit link is a hole.'), (7, 'I exist once for each language.'),
	(8, 'Nobody ever deletes me from the cache.'))
INSERT INTO comments
SELECT (p.id - 1) * 9 + n + 1, p.id, p.author_id + n % 3, sample.body FROM posts p, sample;
