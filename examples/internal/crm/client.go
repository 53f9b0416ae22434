// Package crm stands in for a slow outside service that books tours of buildings. It has the service, which the
// blog runs on loopback, and the client library that would come with it.
package crm

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"time"
)

// The errors that callers tell apart.
var (
	ErrUnknown   = errors.New("crm: no such building, date or time")
	ErrTaken     = errors.New("crm: the tour is booked already")
	ErrNotYours  = errors.New("crm: another guest has booked this tour")
	ErrPast      = errors.New("crm: the tour has begun")
	ErrSignature = errors.New("crm: the webhook's signature is wrong")
)

// refusals has the errors that the service answers with, by status.
var refusals = map[int]error{
	http.StatusNotFound: ErrUnknown, http.StatusConflict: ErrTaken, http.StatusForbidden: ErrNotYours, http.StatusGone: ErrPast,
}

// A Slot is a time of day at which a tour starts.
type Slot struct {
	Time   string
	Booked bool
	Guest  int // who booked it
}

// A Booking is one guest's claim to a tour.
type Booking struct {
	Building   int
	Date, Time string
	Guest      int
}

// Begun reports whether the tour at a time of a date has begun. The buildings are in the local time zone.
func Begun(date, at string) bool { return date+" "+at <= time.Now().Format("2006-01-02 15:04") }

// Next returns the date of a day in the coming week, which can be booked.
func Next(day time.Weekday) string {
	now := time.Now()
	return now.AddDate(0, 0, 7+int(day-now.Weekday())).Format(time.DateOnly)
}

// A Client calls the service at URL.
type Client struct{ URL string }

// Slots returns a building's tours on a date such as "2030-01-31". It is slow.
func (c Client) Slots(ctx context.Context, building int, date string) ([]Slot, error) {
	body, err := call(ctx, http.MethodGet, c.day(building, date), nil, nil)
	if err != nil {
		return nil, err
	}
	var slots []Slot
	err = json.Unmarshal(body, &slots)
	return slots, err
}

// Changed reports whether a building's tours on a date differ from slots. It is quick.
func (c Client) Changed(ctx context.Context, building int, date string, slots []Slot) (bool, error) {
	digest, err := call(ctx, http.MethodGet, c.day(building, date)+"&digest", nil, nil)
	if err != nil {
		return false, err
	}
	return string(digest) != digestOf(slots), nil
}

func digestOf(slots []Slot) string { return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, slots))) }

// Book books a tour that is free and has not begun. The service sends its webhook before it answers. Booking one's own
// tour again is no error, so a request may be repeated.
func (c Client) Book(ctx context.Context, b Booking) error { return c.change(ctx, http.MethodPut, b) }

// Cancel undoes Book, for the same guest. Cancelling a tour that is free is no error either.
func (c Client) Cancel(ctx context.Context, b Booking) error {
	return c.change(ctx, http.MethodDelete, b)
}

func (c Client) change(ctx context.Context, method string, b Booking) error {
	address := fmt.Sprintf("%s&time=%s&guest=%d", c.day(b.Building, b.Date), url.QueryEscape(b.Time), b.Guest)
	_, err := call(ctx, method, address, nil, nil)
	return err
}

func (c Client) day(building int, date string) string {
	return fmt.Sprintf("%s/tours?building=%d&date=%s", c.URL, building, url.QueryEscape(date))
}

func call(ctx context.Context, method, address string, header http.Header, body io.Reader) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, address, body)
	if err != nil {
		return nil, err
	}
	maps.Copy(req.Header, header)
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	switch {
	case refusals[res.StatusCode] != nil:
		return nil, refusals[res.StatusCode]
	case res.StatusCode >= 300:
		return nil, fmt.Errorf("crm: %s %s: %s", method, req.URL.Path, res.Status)
	}
	return io.ReadAll(res.Body)
}

// A Change is the body of a webhook: some tour of this building was booked or cancelled.
type Change struct {
	Building int `json:"building"`
}

// SignatureHeader holds the result of [Sign] in a webhook.
const SignatureHeader = "X-Signature"

// Sign returns the HMAC-SHA256 of a webhook's body, in hexadecimal.
func Sign(secret string, body []byte) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	return hex.EncodeToString(mac.Sum(nil))
}

// ReadWebhook checks the signature of a webhook and returns its body.
func ReadWebhook(r *http.Request, secret string) (Change, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return Change{}, err
	}
	if !hmac.Equal([]byte(r.Header.Get(SignatureHeader)), []byte(Sign(secret, body))) {
		return Change{}, ErrSignature
	}
	var change Change
	if err := json.Unmarshal(body, &change); err != nil {
		return Change{}, err
	}
	if change.Building < 1 {
		return Change{}, errors.New("crm: the webhook names no building")
	}
	return change, nil
}
