// Package cachehttp connects a [gencache.Store] to net/http.
//
// [Middleware] lets the reads of a request share one check of the log, and see all that was committed before the request
// began. [Debug] is a live page that shows what the store is doing.
package cachehttp
