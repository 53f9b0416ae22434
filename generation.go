package gencache

// A Scope names something that can be touched.
type Scope string
