package cachehttp_test

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/cachehttp"
	"github.com/gencache/gencache/internal/test/fakedb"
)

func newServer(t *testing.T, h http.HandlerFunc) *httptest.Server {
	wrap := cachehttp.Middleware(newStore(t, gencache.Config{Log: fakedb.New().NewLog(fakedb.Options{Poll: longPoll})}), cachehttp.Options{ServerTiming: true})
	server := httptest.NewUnstartedServer(wrap(h))
	t.Cleanup(server.Close)
	return server
}

func TestAStreamArrivesWhileItsHandlerRuns(t *testing.T) {
	for _, protocol := range []string{"HTTP/1.1", "HTTP/2.0"} {
		t.Run(protocol, func(t *testing.T) {
			ended := make(chan struct{})
			server := newServer(t, func(w http.ResponseWriter, _ *http.Request) {
				defer close(ended)
				control := http.NewResponseController(w)
				assert.NoError(t, control.SetWriteDeadline(time.Now().Add(time.Minute)))
				assert.NoError(t, control.EnableFullDuplex())
				_, _ = io.WriteString(w, "one\n")
				w.(http.Flusher).Flush()
				_, _ = io.WriteString(w, "two\n")
				assert.NoError(t, control.Flush())
				<-w.(interface{ CloseNotify() <-chan bool }).CloseNotify()
			})
			server.EnableHTTP2 = protocol == "HTTP/2.0"
			server.StartTLS()

			ctx, leave := context.WithTimeout(t.Context(), time.Minute)
			defer leave()
			req, err := http.NewRequestWithContext(ctx, "POST", server.URL, nil)
			require.NoError(t, err)
			res, err := server.Client().Do(req)
			require.NoError(t, err)
			defer res.Body.Close()
			assert.Equal(t, protocol, res.Proto)
			require.Len(t, res.Cookies(), 1)
			assert.True(t, res.Cookies()[0].Secure)
			lines := bufio.NewScanner(res.Body)
			for _, want := range []string{"one", "two"} {
				require.True(t, lines.Scan())
				assert.Equal(t, want, lines.Text())
			}
			leave()
			<-ended
		})
	}
}

func TestAHandlerCanHijackItsConnection(t *testing.T) {
	server := newServer(t, func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := w.(http.Hijacker).Hijack(); assert.NoError(t, err) {
			_, _ = io.WriteString(conn, "HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n")
			assert.NoError(t, conn.Close())
		}
	})
	server.Start()
	res, err := server.Client().Post(server.URL, "", nil)
	require.NoError(t, err)
	defer res.Body.Close()
	assert.Equal(t, http.StatusAccepted, res.StatusCode)
}

func TestAWriterThatCannotBeHijackedSaysSo(t *testing.T) {
	p := &process{wrap: cachehttp.Middleware(newStore(t, gencache.Config{}), cachehttp.Options{})}
	p.serve("POST", "", func(w http.ResponseWriter, _ *http.Request) {
		_, _, err := http.NewResponseController(w).Hijack()
		assert.ErrorIs(t, err, http.ErrNotSupported)
	})
}

func TestTheCookieFollowsEarlyHints(t *testing.T) {
	server := newServer(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
		clear(w.Header()) // as httputil.ReverseProxy does
		w.WriteHeader(http.StatusCreated)
	})
	server.Start()
	res, err := server.Client().Post(server.URL, "", nil)
	require.NoError(t, err)
	defer res.Body.Close()
	assert.Equal(t, http.StatusCreated, res.StatusCode)
	assert.Len(t, res.Cookies(), 1)
}

func TestTheServerStillRemovesUploadedFiles(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	server := newServer(t, func(_ http.ResponseWriter, r *http.Request) { assert.NoError(t, r.ParseMultipartForm(1)) })
	server.Start()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	file, err := form.CreateFormFile("upload", "a.txt")
	require.NoError(t, err)
	_, _ = io.WriteString(file, strings.Repeat("a", 1000))
	require.NoError(t, form.Close())
	res, err := server.Client().Post(server.URL, form.FormDataContentType(), &body)
	require.NoError(t, err)
	require.NoError(t, res.Body.Close())
	server.Close() // waits for the request to end
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestOuterMiddlewareStillSeesTheRoute(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /posts/{id}", func(http.ResponseWriter, *http.Request) {})
	r := httptest.NewRequest("POST", "/posts/1", nil)
	cachehttp.Middleware(newStore(t, gencache.Config{}), cachehttp.Options{})(mux).ServeHTTP(httptest.NewRecorder(), r)
	assert.Equal(t, "POST /posts/{id}", r.Pattern)
}
