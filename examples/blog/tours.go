package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/examples/internal/crm"
)

func newTourCache(store *gencache.Store, remote gencache.Remote) (*gencache.Cache[[]crm.Slot], error) {
	return gencache.New(store, "tours", gencache.Options[[]crm.Slot]{
		TTL:          24 * time.Hour,
		NotFoundTTL:  time.Minute,
		StaleIfError: 24 * time.Hour,
		LoadTimeout:  15 * time.Second, // a visitor who gives up still warms the cache
		Remote:       remote,
	})
}

func buildingScope(id int) gencache.Scope { return gencache.ScopeOf("building", id) }

// tourDay is the content of the tours page.
type tourDay struct {
	Building  int
	Date      string
	Key       gencache.Key
	Slots     []crm.Slot
	Buildings []int
	Dates     []string
}

func parseTourDay(r *http.Request) (tourDay, error) {
	today := time.Now()
	day := tourDay{Date: cmp.Or(r.Form.Get("date"), today.Format(time.DateOnly))}
	var err error
	if day.Building, err = strconv.Atoi(r.PathValue("building")); err != nil {
		return day, errNoSuchPage
	}
	if _, err := time.Parse(time.DateOnly, day.Date); err != nil {
		return day, errBadRequest
	}
	for i := range crm.Buildings {
		day.Buildings = append(day.Buildings, i+1)
	}
	for i := range 4 {
		day.Dates = append(day.Dates, today.AddDate(0, 0, i).Format(time.DateOnly))
	}
	return day, nil
}

func (b *blog) showTours(w http.ResponseWriter, r *http.Request) error {
	day, err := parseTourDay(r)
	if err != nil {
		return err
	}
	day.Key = gencache.NewKey(b.store.Generation(buildingScope(day.Building)), day.Date)
	day.Slots, err = b.tours.Fetch(r.Context(), day.Key, func(ctx context.Context) ([]crm.Slot, error) {
		slots, err := b.crm.Slots(ctx, day.Building, day.Date)
		if errors.Is(err, crm.ErrUnknown) {
			return nil, gencache.ErrNotFound
		}
		return slots, err
	})
	if err != nil {
		return tourProblem(err)
	}
	return respond(b, w, r, http.StatusOK, "tours page", day)
}

// bookTour touches nothing. The blog hears of its own bookings as of anybody's, through the webhook.
func (b *blog) bookTour(w http.ResponseWriter, r *http.Request) error {
	day, err := parseTourDay(r)
	if err != nil {
		return err
	}
	slot := crm.Slot{Time: r.PostForm.Get("book"), Booked: true}
	if slot.Time == "" {
		slot = crm.Slot{Time: r.PostForm.Get("cancel")}
	}
	if err := b.crm.SetBooked(r.Context(), day.Building, day.Date, slot); err != nil {
		return tourProblem(err)
	}
	http.Redirect(w, r, fmt.Sprintf("/tours/%d?date=%s", day.Building, day.Date), http.StatusSeeOther)
	return nil
}

func tourProblem(err error) error {
	if errors.Is(err, gencache.ErrNotFound) || errors.Is(err, crm.ErrUnknown) {
		return errNoSuchPage
	}
	return errors.Join(errToursDown, err)
}

// receiveWebhook makes every date of a building fresh with one touch. A repeated webhook costs only a miss.
func (b *blog) receiveWebhook(w http.ResponseWriter, r *http.Request) {
	switch change, err := crm.ReadWebhook(r, b.webhookSecret); {
	case errors.Is(err, crm.ErrSignature):
		http.Error(w, err.Error(), http.StatusForbidden)
	case err != nil:
		http.Error(w, err.Error(), http.StatusBadRequest)
	default:
		b.touch(r.Context(), buildingScope(change.Building))
		w.WriteHeader(http.StatusNoContent)
	}
}
