// Package sqltext splits SQL into tokens, and finds what a query can read. It does not parse SQL in full, and knows
// nothing of any database's tables.
//
// [Parse] goes over the tokens twice, and each pass errs on its own safe side. The first (names.go) accepts any text,
// and finds every table and function. Where it is unsure it reports too much or fails, because a name that it missed
// would let an outdated value be served. The second (blocks.go and conditions.go) accepts only the forms that it knows
// exactly, and finds the equalities that limit which rows are read. Where it is unsure it reports nothing.
//
// The time that all of it takes is linear in the length of the text.
package sqltext
