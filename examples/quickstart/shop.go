package main

import (
	"context"
	"database/sql"
	"fmt"
)

// An app is an ordinary application. It knows nothing of the cache.
type app struct {
	db      *sql.DB
	queries int // how many it has made
}

// dashboard sums up a shop's orders.
func (a *app) dashboard(ctx context.Context, shop int) (string, error) {
	var name, best string
	var orders, revenue int
	err := a.queryRow(ctx, `SELECT name FROM shops WHERE id = ?`, shop).Scan(&name)
	if err != nil {
		return "", err
	}
	err = a.queryRow(ctx, `SELECT count(*), sum(price) FROM orders WHERE shop_id = ?`, shop).Scan(&orders, &revenue)
	if err != nil {
		return "", err
	}
	err = a.queryRow(ctx, `SELECT product FROM orders WHERE shop_id = ?
		GROUP BY product ORDER BY sum(price) DESC, product LIMIT 1`, shop).Scan(&best)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%s: %d orders, $%d, mostly %s", name, orders, revenue, best), nil
}

func (a *app) queryRow(ctx context.Context, query string, args ...any) *sql.Row {
	a.queries++
	return a.db.QueryRowContext(ctx, query, args...)
}
