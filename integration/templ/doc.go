// Package templ is a small site of cached fragments written with github.com/a-h/templ, for its tests to render.
package templ

//go:generate go run github.com/a-h/templ/cmd/templ@v0.3.1118 generate
