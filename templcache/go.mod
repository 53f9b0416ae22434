module github.com/gencache/gencache/templcache

go 1.26.0

require (
	github.com/a-h/templ v0.3.1118
	github.com/gencache/gencache v0.0.0-20270101033426-1074e2e8ad69
)

require (
	github.com/cespare/xxhash/v2 v2.3.0 // indirect
	github.com/dgraph-io/ristretto/v2 v2.4.2 // indirect
	github.com/dustin/go-humanize v1.0.1 // indirect
	golang.org/x/sys v0.50.0 // indirect
)

replace github.com/gencache/gencache => ../
