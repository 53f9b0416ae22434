package cachehttp

import (
	"bufio"
	"context"
	"net"
	"net/http"
)

// response is a ResponseWriter that calls the middleware before anything can reach the client. It buffers nothing.
type response struct {
	http.ResponseWriter
	ctx          context.Context
	beforeHeader func() // called once, while the header can still be changed
	beforeSend   func() // optional
	headerDone   bool
}

// prepare is called before each step that may send something.
func (w *response) prepare() {
	if !w.headerDone {
		w.headerDone = true
		w.beforeHeader()
	}
	if w.beforeSend != nil {
		w.beforeSend()
	}
}

func (w *response) WriteHeader(status int) {
	if status == http.StatusRequestEntityTooLarge && !w.headerDone {
		// http.MaxBytesReader has the server close the connection, but only through the server's own ResponseWriter.
		w.Header().Set("Connection", "close")
	}
	// An informational response, such as 103 Early Hints, is followed by the real header.
	if status >= http.StatusOK || status == http.StatusSwitchingProtocols {
		w.prepare()
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *response) Write(p []byte) (int, error) {
	w.prepare()
	return w.ResponseWriter.Write(p)
}

// Flush implements [http.Flusher].
func (w *response) Flush() { _ = w.FlushError() }

// FlushError is what [http.ResponseController] prefers to Flush.
func (w *response) FlushError() error {
	w.prepare()
	return http.NewResponseController(w.ResponseWriter).Flush()
}

// Hijack implements [http.Hijacker]. Where the connection cannot be hijacked, it returns [http.ErrNotSupported].
func (w *response) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	w.prepare()
	return http.NewResponseController(w.ResponseWriter).Hijack()
}

// CloseNotify implements the deprecated http.CloseNotifier, without which a stream in the gin framework panics.
func (w *response) CloseNotify() <-chan bool {
	closed := make(chan bool, 1)
	context.AfterFunc(w.ctx, func() { closed <- true })
	return closed
}

// Unwrap lets [http.ResponseController] reach the deadlines of the connection.
func (w *response) Unwrap() http.ResponseWriter { return w.ResponseWriter }
