package main

import (
	"net/http"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/examples/internal/crm"
	"github.com/gencache/gencache/examples/internal/sqldb"
)

var (
	monday  = "/tours/1?date=" + crm.Next(time.Monday)
	tuesday = "/tours/1?date=" + crm.Next(time.Tuesday)
)

func TestABookingRefreshesEveryDateOfItsBuilding(t *testing.T) {
	c := start(t, settings{})
	for _, path := range []string{monday, tuesday, "/tours/2?date=" + crm.Next(time.Monday)} {
		assert.Equal(t, map[string]int{"tours rebuilt: absent": 1}, c.get(path).labels())
		assert.Equal(t, map[string]int{"tours hit": 1}, c.get(path).labels())
	}
	c.submit(monday, "book", "10:30")
	assert.Contains(t, c.get(monday).body, `name="cancel" value="10:30"`)
	assert.Equal(t, map[string]int{"tours rebuilt: touched building/1": 1}, c.get(tuesday).labels())
	assert.Equal(t, map[string]int{"tours hit": 1}, c.get("/tours/2?date="+crm.Next(time.Monday)).labels())
	c.submit(monday, "cancel", "10:30")
	assert.NotContains(t, c.get(monday).body, `name="cancel"`)
}

func TestOnlyASignedWebhookRefreshes(t *testing.T) {
	c := start(t, settings{})
	c.get(monday)
	const change = `{"building":1}`
	sign := func(secret, body string) string { return crm.Sign(secret, []byte(body)) }
	for _, test := range []struct {
		name, body, signature string
		status, rebuilt       int
	}{
		{"unsigned", change, "", 403, 0},
		{"another secret", change, sign("another", change), 403, 0},
		{"another body", change, sign(testSecret, `{"building":2}`), 403, 0},
		{"not JSON", "{", sign(testSecret, "{"), 400, 0},
		{"no building", "{}", sign(testSecret, "{}"), 400, 0},
		{"signed", change, sign(testSecret, change), 204, 1},
	} {
		r := c.with(crm.SignatureHeader, test.signature).do(http.MethodPost, webhookPath, test.body)
		assert.Equal(t, test.status, r.status, test.name)
		assert.Equal(t, test.rebuilt, c.get(monday).totals().Rebuilt, test.name)
	}
}

func TestOfGuestsWhoWantOneTourOnlyOneGetsIt(t *testing.T) {
	c := start(t, settings{})
	var guests sync.WaitGroup
	var booked atomic.Int64
	for _, user := range []string{"1", "2", "3", "4", "5"} {
		guests.Go(func() {
			r, err := c.as("user="+user).try(http.MethodPost, monday, "book=09:00")
			if assert.NoError(t, err) && r.status == http.StatusSeeOther {
				booked.Add(1)
			} else {
				assert.Equal(t, http.StatusConflict, r.status)
				assert.Contains(t, r.body, `id="back" href="`+monday)
			}
		})
	}
	guests.Wait()
	assert.EqualValues(t, 1, booked.Load())
}

func TestOnlyItsGuestCancelsATour(t *testing.T) {
	c := start(t, settings{})
	guest, other := c.as("user=2"), c.as("user=3")
	guest.submit(monday, "book", "09:00")
	assert.NotContains(t, other.get(monday).body, `value="09:00"`)
	assert.Equal(t, http.StatusForbidden, other.do(http.MethodPost, monday, "cancel=09:00").status)
	assert.Contains(t, guest.get(monday).body, `name="cancel" value="09:00"`)
	guest.submit(monday, "cancel", "09:00")
	other.submit(monday, "book", "09:00")
}

func TestAPastTourCannotBeBooked(t *testing.T) {
	c := start(t, settings{})
	yesterday := "/tours/1?date=" + time.Now().AddDate(0, 0, -1).Format(time.DateOnly)
	assert.NotContains(t, c.get(yesterday).body, `name="book"`)
	assert.Equal(t, http.StatusUnprocessableEntity, c.do(http.MethodPost, yesterday, "book=17:00").status)
	c.submit("/tours/1", "book", "09:00") // whatever the hour, the first page can be booked
}

func TestAFailureOfTheBookingServiceIsShownAndNotCached(t *testing.T) {
	c := start(t, settings{})
	c.get(monday)
	c.blog.service.Down.Store(true)
	assert.Equal(t, http.StatusBadGateway, c.do(http.MethodGet, tuesday, "").status)
	assert.Equal(t, http.StatusBadGateway, c.do(http.MethodPost, monday, "book=09:00").status)
	assert.Contains(t, c.get(monday).body, `name="book" value="09:00"`)
	c.blog.service.Down.Store(false)
	c.get(tuesday)
}

func TestAChangeWithoutAWebhookShowsOnTheNextReload(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, s settings, sh func(string)) {
		c := start(t, s)
		c.get(monday)
		c.blog.service.LoseWebhooks.Store(true)
		shell := func(statement string) func() { return func() { sh(c.blog.shell + ` "` + statement + `"`) } }
		for _, step := range []struct {
			change func()
			want   string
		}{
			{func() { c.submit(monday, "book", "09:00") }, `name="cancel" value="09:00"`},
			{func() { c.submit(monday, "cancel", "09:00") }, `name="book" value="09:00"`},
			{shell(`INSERT INTO crm_bookings VALUES (1, '` + crm.Next(time.Monday) + `', '12:00', 2)`), `12:00</time><span>booked<`},
			{shell(`UPDATE crm_bookings SET guest = 1`), `name="cancel" value="12:00"`},
			{shell(`DELETE FROM crm_bookings`), `name="book" value="12:00"`},
		} {
			step.change()
			assert.Contains(t, c.get(monday).body, step.want)
			assert.Equal(t, map[string]int{"tours hit": 1}, c.get(monday).labels(), step.want)
		}
	})
}

func TestABookingStandsThoughItsWebhookIsRefused(t *testing.T) {
	c := start(t, settings{})
	c.get(monday)
	c.blog.service.Secret = "not the blog's"
	c.submit(monday, "book", "09:00")
	assert.Contains(t, c.get(monday).body, `name="cancel" value="09:00"`)
}

func TestAFormThatIsSentTwiceSucceedsTwice(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, s settings, _ func(string)) {
		c := start(t, s)
		for _, test := range []struct{ path, form, page, want string }{
			{monday, "book=09:00", monday, `name="cancel" value="09:00"`},
			{monday, "cancel=09:00", monday, `name="book" value="09:00"`},
			{"/comments/1", "body=Twice", "/", ">Twice<"},
			{"/authors", "id=2&name=Again", "/", ">Again<"},
		} {
			send := func() {
				r, err := c.try(http.MethodPost, test.path, test.form)
				assert.NoError(t, err)
				assert.Equal(t, http.StatusSeeOther, r.status, test.form)
			}
			var clicks sync.WaitGroup
			clicks.Go(send)
			clicks.Go(send)
			clicks.Wait()
			send()
			assert.Contains(t, c.get(test.page).body, test.want)
		}
	})
}

func TestExpiredToursAreServedWhileTheServiceIsDownUnlessTheyWereTouched(t *testing.T) {
	c := start(t, settings{})
	key := gencache.NewKey(c.blog.store.Generation(buildingScope(1)), crm.Next(time.Monday))
	expired := gencache.Item[[]crm.Slot]{Key: key, Value: []crm.Slot{{Time: "08:15"}}, TTL: time.Microsecond}
	require.NoError(t, c.blog.tours.SetMulti(t.Context(), []gencache.Item[[]crm.Slot]{expired}))
	time.Sleep(time.Millisecond)
	c.blog.service.Down.Store(true)
	page := c.get(monday)
	assert.Equal(t, map[string]int{"tours stale hit": 1}, page.labels())
	assert.Contains(t, page.body, "08:15")

	const change = `{"building":1}`
	c.with(crm.SignatureHeader, crm.Sign(testSecret, []byte(change))).do(http.MethodPost, webhookPath, change)
	assert.Equal(t, http.StatusBadGateway, c.do(http.MethodGet, monday, "").status)
}

func TestBookingsThatWereStoredWithoutAGuestBelongToTheAdmin(t *testing.T) {
	path := filepath.Join(t.TempDir(), "blog.db")
	db, err := sqldb.OpenSQLite(t.Context(), path, tables+`
		CREATE TABLE crm_bookings (building INTEGER, date TEXT, time TEXT, PRIMARY KEY (building, date, time));
		INSERT INTO crm_bookings VALUES (1, '`+crm.Next(time.Monday)+`', '09:00');`)
	require.NoError(t, err)
	require.NoError(t, db.Close())
	c := start(t, settings{db: path})
	c.submit(monday, "cancel", "09:00")
	c.as("user=2").submit(monday, "book", "09:00")
}
