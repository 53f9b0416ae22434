module github.com/gencache/gencache/memcached

go 1.25

require (
	github.com/cespare/xxhash/v2 v2.3.0
	github.com/gencache/gencache v0.0.0
)

replace github.com/gencache/gencache => ../
