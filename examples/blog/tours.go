package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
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

// Begun reports whether it is too late to book or cancel a slot.
func (d tourDay) Begun(s crm.Slot) bool { return crm.Begun(d.Date, s.Time) }

func (d tourDay) Path() string { return fmt.Sprintf("/tours/%d?date=%s", d.Building, d.Date) }

func (b *blog) parseTourDay(r *http.Request) (tourDay, error) {
	today := time.Now()
	day := tourDay{Date: cmp.Or(r.Form.Get("date"), today.AddDate(0, 0, 1).Format(time.DateOnly))}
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
	day, err := b.parseTourDay(r)
	if err != nil {
		return err
	}
	ctx := r.Context()
	err = b.fetchSlots(ctx, &day)
	if err == nil && b.missedWebhook(ctx, day) {
		b.touchBuilding(ctx, day.Building)
		err = b.fetchSlots(ctx, &day)
	}
	if err != nil {
		return tourProblem(err)
	}
	return respond(b, w, r, http.StatusOK, "tours page", day)
}

// fetchSlots fills in a day's key and slots. No trigger reaches an outside service, so the key holds a generation.
func (b *blog) fetchSlots(ctx context.Context, day *tourDay) (err error) {
	building, date := day.Building, day.Date
	day.Key = gencache.NewKey(b.store.Generation(buildingScope(building)), date)
	day.Slots, err = b.tours.Fetch(ctx, day.Key, func(ctx context.Context) ([]crm.Slot, error) {
		slots, err := b.crm.Slots(ctx, building, date)
		if errors.Is(err, crm.ErrUnknown) {
			return nil, gencache.ErrNotFound
		}
		return slots, err
	})
	return err
}

// missedWebhook asks the service whether a day's slots are still current, which is quick. A webhook can be lost, and a
// booking that is made in the service's own database sends none. If the service does not answer, the slots stand.
func (b *blog) missedWebhook(ctx context.Context, day tourDay) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	changed, err := b.crm.Changed(ctx, day.Building, day.Date, day.Slots)
	return err == nil && changed
}

// bookTour touches nothing. The blog learns of its own bookings as it does of anybody's.
func (b *blog) bookTour(w http.ResponseWriter, r *http.Request) error {
	day, err := b.parseTourDay(r)
	if err != nil {
		return err
	}
	ctx := r.Context()
	booking := crm.Booking{Building: day.Building, Date: day.Date, Guest: visitorOf(ctx).User.ID}
	change := b.crm.Book
	if booking.Time = r.PostForm.Get("book"); booking.Time == "" {
		booking.Time, change = r.PostForm.Get("cancel"), b.crm.Cancel
	}
	if err := change(ctx, booking); err != nil {
		return tourProblem(err)
	}
	http.Redirect(w, r, day.Path(), http.StatusSeeOther)
	return nil
}

func tourProblem(err error) error {
	switch {
	case errors.Is(err, gencache.ErrNotFound), errors.Is(err, crm.ErrUnknown):
		return errNoSuchPage
	case errors.Is(err, crm.ErrTaken):
		return errTourTaken
	case errors.Is(err, crm.ErrNotYours):
		return errNotYourTour
	case errors.Is(err, crm.ErrPast):
		return errTourBegun
	}
	return errors.Join(errToursDown, err)
}

// receiveWebhook touches the building that has changed. A repeated webhook costs only a miss.
func (b *blog) receiveWebhook(w http.ResponseWriter, r *http.Request) {
	switch change, err := crm.ReadWebhook(r, b.webhookSecret); {
	case errors.Is(err, crm.ErrSignature):
		http.Error(w, err.Error(), http.StatusForbidden)
	case err != nil:
		http.Error(w, err.Error(), http.StatusBadRequest)
	default:
		b.touchBuilding(r.Context(), change.Building)
		w.WriteHeader(http.StatusNoContent)
	}
}

// touchBuilding outdates every date of a building. An error need not fail the request: the touch holds in this process
// already, and the store sends it again.
func (b *blog) touchBuilding(ctx context.Context, building int) {
	if err := b.store.Touch(ctx, buildingScope(building)); err != nil {
		slog.Warn("other copies will learn of a change late", "error", err)
	}
}
