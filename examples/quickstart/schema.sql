CREATE TABLE lawyers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, updated_at DATETIME NOT NULL);
CREATE TABLE addresses (lawyer_id INTEGER PRIMARY KEY REFERENCES lawyers, street TEXT NOT NULL, city TEXT NOT NULL);
CREATE TABLE practice_areas (lawyer_id INTEGER REFERENCES lawyers, name TEXT, PRIMARY KEY (lawyer_id, name));
CREATE TABLE awards (lawyer_id INTEGER REFERENCES lawyers, title TEXT, PRIMARY KEY (lawyer_id, title));

-- Sample data: 3,000 lawyers, each with an address, two practice areas and up to three awards.
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)
INSERT INTO lawyers SELECT i, 'Sample Lawyer ' || i, datetime('now', '-1 day') FROM n;

INSERT INTO addresses SELECT id, (id % 90 + 1) || ' Example Street', 'Town ' || (id % 40 + 1) FROM lawyers;

INSERT INTO practice_areas
SELECT id, CASE id % 3 WHEN 0 THEN 'Contracts' WHEN 1 THEN 'Employment' ELSE 'Family' END FROM lawyers
UNION ALL SELECT id, iif(id % 2, 'Property', 'Tax') FROM lawyers;

INSERT INTO awards
SELECT id, 'Sample Award ' || column1 FROM lawyers, (VALUES (1), (2), (3)) WHERE column1 <= id % 4;
