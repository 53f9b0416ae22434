module github.com/gencache/gencache/memcached

go 1.25

require (
	github.com/cespare/xxhash/v2 v2.3.0
	github.com/gencache/gencache v0.0.0-20270101033426-1074e2e8ad69
	github.com/stretchr/testify v1.12.1
)

require (
	github.com/dgraph-io/ristretto/v2 v2.4.2 // indirect
	github.com/dustin/go-humanize v1.0.1 // indirect
	go.yaml.in/yaml/v3 v3.0.5 // indirect
	golang.org/x/sys v0.36.0 // indirect
)

replace github.com/gencache/gencache => ../
