package cachehttp_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachehttp"
)

func ExampleMiddleware() {
	store, err := gencache.NewStore(gencache.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	mux := http.NewServeMux()
	codes, err := gencache.New(store, "login codes", gencache.Options[string]{})
	if err != nil {
		log.Fatal(err)
	}
	mux.HandleFunc("POST /login", func(_ http.ResponseWriter, r *http.Request) {
		fmt.Println(codes.Set(r.Context(), gencache.NewKey("ann"), "1234"))
	})
	mux.HandleFunc("GET /login", func(_ http.ResponseWriter, r *http.Request) {
		fmt.Println(codes.Get(r.Context(), gencache.NewKey("ann")))
	})

	handler := cachehttp.Middleware(store, cachehttp.Options{})(mux)

	handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/login", nil))
	handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/login", nil))
	// Output:
	// <nil>
	// 1234 true
}

func ExampleDebug() {
	store, err := gencache.NewStore(gencache.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	admin := http.NewServeMux() // served behind your login, or on a private port

	admin.Handle("GET /debug/cache", cachehttp.Debug(store))

	w := httptest.NewRecorder()
	admin.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/debug/cache", nil))
	fmt.Println(w.Code, w.Header().Get("Content-Type"))
	// Output: 200 text/html; charset=utf-8
}
