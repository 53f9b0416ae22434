// Package integration is the root of the tests that need database drivers and real servers. They live in a module of
// their own so that gencache's users do not inherit those dependencies. Run them with scripts/test.
package integration
