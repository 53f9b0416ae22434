package crm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/gencache/gencache/examples/internal/sqldb"
)

// Schema is the service's table. It lives in the example's database, so that two copies of an example see the same
// bookings.
const Schema = `CREATE TABLE crm_bookings (
	building INTEGER, date TEXT, time TEXT, guest INTEGER NOT NULL, PRIMARY KEY (building, date, time));`

// Migrate adds the guest to a table from a release that had none. Its bookings go to guest 1.
func Migrate(ctx context.Context, db sqldb.DB) error {
	const probe = `SELECT guest FROM crm_bookings LIMIT 0`
	if _, err := db.ExecContext(ctx, probe); err == nil {
		return nil
	}
	_, err := db.ExecContext(ctx, `ALTER TABLE crm_bookings ADD COLUMN guest INTEGER NOT NULL DEFAULT 1`)
	return err
}

// Buildings is how many buildings the service knows. They are numbered from 1.
const Buildings = 3

var times = []string{"09:00", "10:30", "12:00", "14:00", "15:30", "17:00"}

// A Service is the outside service. Set its first fields, then call Start.
type Service struct {
	DB      sqldb.DB
	Delay   time.Duration // of each list of tours
	Webhook string        // where changes are posted, if anywhere
	Secret  string        // signs them

	Down         atomic.Bool // while set, every request fails
	LoseWebhooks atomic.Bool // while set, changes are made and not posted
}

// Start serves on a free loopback port until stop is called.
func (s *Service) Start() (c Client, stop func()) {
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	return Client{server.URL}, server.Close
}

func (s *Service) serve(w http.ResponseWriter, r *http.Request) {
	b := Booking{Date: r.FormValue("date"), Time: r.FormValue("time")}
	b.Building, _ = strconv.Atoi(r.FormValue("building"))
	b.Guest, _ = strconv.Atoi(r.FormValue("guest"))
	_, err := time.Parse(time.DateOnly, b.Date)
	switch {
	case s.Down.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	case err != nil || b.Building < 1 || b.Building > Buildings:
		err = ErrUnknown
	case r.Method == http.MethodGet && r.Form.Has("digest"):
		err = s.digest(w, r, b.Building, b.Date)
	case r.Method == http.MethodGet:
		err = s.list(w, r, b.Building, b.Date)
	case !slices.Contains(times, b.Time):
		err = ErrUnknown
	case Begun(b.Date, b.Time):
		err = ErrPast
	default:
		// A caller that hangs up must not come between the change and its webhook.
		err = s.change(context.WithoutCancel(r.Context()), r.Method, b)
	}
	if err != nil {
		http.Error(w, err.Error(), statusOf(err))
	}
}

func statusOf(err error) int {
	for status, refusal := range refusals {
		if errors.Is(err, refusal) {
			return status
		}
	}
	return http.StatusInternalServerError
}

func (s *Service) slots(ctx context.Context, building int, date string) ([]Slot, error) {
	// The casts are for odd values, which SQLite lets a shell write.
	booked, err := sqldb.Select(ctx, s.DB, func(s *Slot) []any { return []any{&s.Time, &s.Guest} },
		`SELECT coalesce(time, ''), CAST(guest AS INTEGER) FROM crm_bookings WHERE building = $1 AND date = $2`, building, date)
	if err != nil {
		return nil, err
	}
	slots := make([]Slot, len(times))
	for i, at := range times {
		slots[i].Time = at
		if j := slices.IndexFunc(booked, func(s Slot) bool { return s.Time == at }); j >= 0 {
			slots[i].Booked, slots[i].Guest = true, booked[j].Guest
		}
	}
	return slots, nil
}

// list reads first and waits afterwards, so its answer can be out of date when it arrives, as a real one can.
func (s *Service) list(w http.ResponseWriter, r *http.Request, building int, date string) error {
	slots, err := s.slots(r.Context(), building, date)
	if err != nil {
		return err
	}
	select {
	case <-time.After(s.Delay):
		return json.NewEncoder(w).Encode(slots)
	case <-r.Context().Done():
		return r.Context().Err()
	}
}

// digest answers at once.
func (s *Service) digest(w http.ResponseWriter, r *http.Request, building int, date string) error {
	slots, err := s.slots(r.Context(), building, date)
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, digestOf(slots))
	return err
}

// change books or cancels a tour, and posts the webhook.
func (s *Service) change(ctx context.Context, method string, b Booking) error {
	write := s.book
	if method == http.MethodDelete {
		write = s.cancel
	}
	if err := write(ctx, b); err != nil {
		return err
	}
	if s.Webhook == "" || s.LoseWebhooks.Load() {
		return nil
	}
	body, err := json.Marshal(Change{b.Building})
	if err != nil {
		return err
	}
	_, err = call(ctx, http.MethodPost, s.Webhook, http.Header{SignatureHeader: {Sign(s.Secret, body)}}, bytes.NewReader(body))
	if err != nil { // the change has been made all the same
		slog.Warn("crm: a webhook was lost", "error", err)
	}
	return nil
}

// book checks and writes in one statement, so that of two guests who want the same tour only one gets it. The guest's
// own booking counts as a changed row, and another's does not.
func (s *Service) book(ctx context.Context, b Booking) error {
	result, err := s.DB.ExecContext(ctx, `INSERT INTO crm_bookings VALUES ($1, $2, $3, $4)
		ON CONFLICT (building, date, time) DO UPDATE SET guest = excluded.guest WHERE crm_bookings.guest = excluded.guest`,
		b.Building, b.Date, b.Time, b.Guest)
	if err != nil {
		return err
	}
	if changed, err := result.RowsAffected(); changed == 0 {
		return cmp.Or(err, ErrTaken)
	}
	return nil
}

// cancel refuses only a tour that another guest holds.
func (s *Service) cancel(ctx context.Context, b Booking) error {
	const tour = `FROM crm_bookings WHERE building = $1 AND date = $2 AND time = $3`
	result, err := s.DB.ExecContext(ctx, `DELETE `+tour+` AND guest = $4`, b.Building, b.Date, b.Time, b.Guest)
	if err != nil {
		return err
	}
	if deleted, err := result.RowsAffected(); err != nil || deleted > 0 {
		return err
	}
	var others int
	err = s.DB.QueryRowContext(ctx, `SELECT count(*) `+tour+` AND guest <> $4`, b.Building, b.Date, b.Time, b.Guest).Scan(&others)
	if others > 0 {
		return ErrNotYours
	}
	return err
}
