module github.com/gencache/gencache/rediscache

go 1.25

require (
	github.com/redis/go-redis/v9 v9.18.0
	github.com/gencache/gencache v0.0.0-20270101033426-1074e2e8ad69
)

require (
	github.com/cespare/xxhash/v2 v2.3.0 // indirect
	github.com/dgraph-io/ristretto/v2 v2.4.2 // indirect
	github.com/dgryski/go-rendezvous v0.0.0-20200823014737-9f7001d12a5f // indirect
	github.com/dustin/go-humanize v1.0.1 // indirect
	go.uber.org/atomic v1.11.0 // indirect
	go.yaml.in/yaml/v3 v3.0.6 // indirect
	golang.org/x/sys v0.36.0 // indirect
)

replace github.com/gencache/gencache => ../
