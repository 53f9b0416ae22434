package crm

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache/examples/internal/sqlite"
)

// Schema is the service's table. It lives in the example's database, so that two copies of an example see the same
// bookings.
const Schema = `CREATE TABLE crm_bookings (building INTEGER, date TEXT, time TEXT, PRIMARY KEY (building, date, time));`

// Buildings is how many buildings the service knows. They are numbered from 1.
const Buildings = 3

var times = []string{"09:00", "10:30", "12:00", "14:00", "15:30", "17:00"}

// A Service is the outside service. Set its first fields, then call Start.
type Service struct {
	DB      sqlite.DB
	Delay   time.Duration // of each list of tours
	Webhook string        // where changes are posted, if anywhere
	Secret  string        // signs them

	Down  atomic.Bool  // while set, every request fails
	Calls atomic.Int64 // answered requests for a list of tours
}

// Start serves on a free loopback port until stop is called.
func (s *Service) Start() (c Client, stop func()) {
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	return Client{server.URL}, server.Close
}

func (s *Service) serve(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet {
		defer s.Calls.Add(1) // before the answer, which is small, leaves the buffer
	}
	building, _ := strconv.Atoi(r.FormValue("building"))
	date, at := r.FormValue("date"), r.FormValue("time")
	_, err := time.Parse(time.DateOnly, date)
	switch {
	case s.Down.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	case err != nil || building < 1 || building > Buildings:
		w.WriteHeader(http.StatusNotFound)
		return
	case r.Method == http.MethodGet:
		err = s.list(w, r, building, date)
	case slices.Contains(times, at):
		err = s.change(r, building, date, at)
	default:
		w.WriteHeader(http.StatusNotFound)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

// list reads first and waits afterwards, so its answer can be out of date when it arrives, as a real one can.
func (s *Service) list(w http.ResponseWriter, r *http.Request, building int, date string) error {
	booked, err := sqlite.Select(r.Context(), s.DB, func(at *string) []any { return []any{at} },
		`SELECT time FROM crm_bookings WHERE building = ? AND date = ?`, building, date)
	if err != nil {
		return err
	}
	slots := make([]Slot, len(times))
	for i, at := range times {
		slots[i] = Slot{at, slices.Contains(booked, at)}
	}
	select {
	case <-time.After(s.Delay):
		return json.NewEncoder(w).Encode(slots)
	case <-r.Context().Done():
		return r.Context().Err()
	}
}

func (s *Service) change(r *http.Request, building int, date, at string) error {
	statement := `INSERT OR IGNORE INTO crm_bookings VALUES (?, ?, ?)`
	if r.Method == http.MethodDelete {
		statement = `DELETE FROM crm_bookings WHERE building = ? AND date = ? AND time = ?`
	}
	// A caller that hangs up must not come between the change and its webhook.
	ctx := context.WithoutCancel(r.Context())
	if _, err := s.DB.ExecContext(ctx, statement, building, date, at); err != nil || s.Webhook == "" {
		return err
	}
	body, err := json.Marshal(Change{building})
	if err != nil {
		return err
	}
	_, err = call(ctx, http.MethodPost, s.Webhook, http.Header{SignatureHeader: {Sign(s.Secret, body)}}, bytes.NewReader(body))
	return err
}
