// Package crm stands in for a slow outside service that books tours of buildings. It has the service, which the
// examples run on loopback, and the client library that would come with it.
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
)

// The errors that callers tell apart.
var (
	ErrUnknown   = errors.New("crm: no such building, date or time")
	ErrSignature = errors.New("crm: the webhook's signature is wrong")
)

// A Slot is a time of day at which a tour starts.
type Slot struct {
	Time   string
	Booked bool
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

// SetBooked books or cancels a tour. The service sends its webhook before it answers.
func (c Client) SetBooked(ctx context.Context, building int, date string, s Slot) error {
	method := http.MethodDelete
	if s.Booked {
		method = http.MethodPut
	}
	_, err := call(ctx, method, c.day(building, date)+"&time="+url.QueryEscape(s.Time), nil, nil)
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
	case res.StatusCode == http.StatusNotFound:
		return nil, ErrUnknown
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
