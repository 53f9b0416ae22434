CREATE TABLE shops (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE orders (
	id INTEGER PRIMARY KEY, shop_id INTEGER NOT NULL REFERENCES shops, product TEXT NOT NULL, price INTEGER NOT NULL);

-- Sample data: 10 shops with as many orders each as the argument says.
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10)
INSERT INTO shops SELECT i, 'Shop ' || i FROM n;

WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 10 * $1 - 1)
INSERT INTO orders (shop_id, product, price)
SELECT i / $1 + 1, CASE i % 3 WHEN 0 THEN 'tea' WHEN 1 THEN 'coffee' ELSE 'cocoa' END, i % 7 + 1 FROM n;

CREATE INDEX orders_by_shop ON orders (shop_id);
