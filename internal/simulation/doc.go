// Package simulation tests the promises of docs/promises.md on random histories. It has only tests.
//
// A seed makes a world: up to three processes, with or without a log and a remote, a model database, clients that
// read and write, and faults. It runs in a testing/synctest bubble, so a partition of many seconds costs nothing.
// Every cached value is a reference to a record of how it was made, and an oracle judges each one that a read returns.
//
//	go test ./internal/simulation                                 # three seconds
//	go test ./internal/simulation -sim.seed=0 -sim.time=1m        # new seeds
//	go test ./internal/simulation -sim.ops=100000000 -timeout=0 -v
//	go test ./internal/simulation -run=Planted -sim.planted -timeout=0 -v
//
// A seed fixes the settings and each client's and fault's dice, but not the order of goroutines that wake at one
// instant, nor Ristretto's choices. So a failure may need a few tries to come back.
package simulation
