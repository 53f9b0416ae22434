// Package differential compares every cached answer with the database's own, over random schemas, queries, writes and
// migrations. It uses the public API with default settings, and never calls Sync.
//
// A run follows from its seed. The tests run a few fixed seeds on each database. To search for longer:
//
//	go test ./differential -differential.seed=1000 -differential.seeds=200 -timeout=0
//
// A failure prints the query, both answers, the statements that led there, and the command that repeats the run.
//
// The SQL comes from the rules in queries_test.go and writes_test.go. To cover a new piece of syntax, add a rule.
package differential
