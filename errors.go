package gencache

import "github.com/gencache/gencache/internal/key"

// ErrInvalidKey is wrapped by [Key.Err].
var ErrInvalidKey = key.ErrInvalid
