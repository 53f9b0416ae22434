package test

import (
	"database/sql/driver"
	"encoding/hex"
	"go/token"
	"math/big"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gencache/gencache"
	"github.com/gencache/gencache/internal/test/randvalue"
)

type (
	// ticket is like the usual UUID type, which is both a Valuer and a TextMarshaler.
	ticket [16]byte

	addressAndRoute struct {
		netip.Addr
		Route string
	}
	timeAndRoom struct {
		time.Time
		room int
	}
	ticketAndSeat struct {
		ticket
		Seat int
	}
	numberAndUnit struct {
		*big.Int // its method has a pointer receiver, and accepts nil
		Unit     string
	}
	wrappedTwice  struct{ addressAndRoute }
	wrappedValuer struct{ driver.Valuer }
	onlyAddress   struct{ netip.Addr }

	// These embed a type with the method, and declare their own.
	nullTicket struct {
		ticket
		Valid bool
	}
	addressAndPort struct {
		netip.Addr
		Port string
	}
)

func (t ticket) Value() (driver.Value, error) { return string(t[:1]), nil }
func (t ticket) MarshalText() ([]byte, error) { return t[:1], nil }

func (n nullTicket) Value() (driver.Value, error) {
	if !n.Valid {
		return nil, nil
	}
	return n.ticket.Value()
}

func (a *addressAndPort) MarshalText() ([]byte, error) { return []byte(a.String() + ":" + a.Port), nil }

func (a *addressAndPort) UnmarshalText(text []byte) error {
	address, port, _ := strings.Cut(string(text), ":")
	a.Port = port
	return a.Addr.UnmarshalText([]byte(address))
}

var someAddress = netip.MustParseAddr("192.0.2.1")

func zoneNamed(t *testing.T, name string) *time.Location {
	l, err := time.LoadLocation(name)
	require.NoError(t, err)
	return l
}

func TestFieldsBesideAnEmbeddedTypeCount(t *testing.T) {
	assertAllDiffer(t, keyOfEach(
		addressAndRoute{someAddress, "/a"}, &addressAndRoute{someAddress, "/b"}, addressAndRoute{Route: "/a"},
		timeAndRoom{someNoon, 1}, timeAndRoom{someNoon, 2}, ticketAndSeat{Seat: 1}, ticketAndSeat{Seat: 2},
		numberAndUnit{big.NewInt(1), "m"}, numberAndUnit{big.NewInt(1), "s"}, numberAndUnit{nil, "m"}, numberAndUnit{nil, "s"},
		wrappedTwice{addressAndRoute{someAddress, "/a"}}, wrappedTwice{addressAndRoute{someAddress, "/b"}},
		wrappedValuer{ticketAndSeat{Seat: 1}}, wrappedValuer{ticketAndSeat{Seat: 2}},
	)...)
	assertOneKey(t, timeAndRoom{someNoon, 1}, &timeAndRoom{someNoon.In(zoneNamed(t, "Asia/Tokyo")), 1})
}

func TestAMethodThatSeesTheWholeStructStandsForIt(t *testing.T) {
	assertOneKey(t, "192.0.2.1", onlyAddress{someAddress}, &onlyAddress{someAddress})
	assertOneKey(t, "a", nullTicket{ticket{'a'}, true}, &nullTicket{ticket{'a'}, true})
	assertOneKey(t, nil, nullTicket{})
	assertOneKey(t, "192.0.2.1:80", addressAndPort{someAddress, "80"}, &addressAndPort{someAddress, "80"})
}

type (
	articleView struct {
		article
		Viewer string
	}
	// These have a CacheKey of their own, which leaves the other fields out on purpose.
	countedArticle struct {
		article
		Views int
	}
	countedRow struct {
		*pointerRecord
		Views int
	}
	annotated[T any] struct {
		article
		Note T
	}
)

func (c countedArticle) CacheKey() gencache.Key { return c.article.CacheKey() }
func (c *countedRow) CacheKey() gencache.Key    { return c.pointerRecord.CacheKey() }
func (a annotated[T]) CacheKey() gencache.Key   { return a.article.CacheKey() }

func TestFieldsBesideAnEmbeddedRecordCount(t *testing.T) {
	type (
		rowView struct {
			pointerRecord
			Viewer string
		}
		anyView struct {
			gencache.Record
			Viewer string
		}
		storedKeyView struct {
			keyed
			Viewer string
		}
		genericView[T any] struct {
			article
			Viewer T
		}
	)
	first, edited := article{"a", 1}, article{"a", 2}
	for _, views := range [][2]gencache.Record{
		{articleView{first, "ada"}, articleView{first, "bob"}},
		{&articleView{first, "ada"}, &articleView{first, "bob"}},
		{&rowView{Viewer: "ada"}, &rowView{Viewer: "bob"}},
		{anyView{first, "ada"}, anyView{first, "bob"}},
		{storedKeyView{keyed{keyP}, "ada"}, storedKeyView{keyed{keyP}, "bob"}},
		{genericView[int]{first, 1}, genericView[int]{first, 2}},
		{struct{ articleView }{articleView{first, "ada"}}, struct{ articleView }{articleView{first, "bob"}}},
	} {
		assertAllDiffer(t, gencache.NewKey(views[0]), gencache.NewKey(views[1]), keyP.Version(views[0]), keyP.Version(views[1]),
			gencache.CollectionKey(keyQ, views[:1]), gencache.CollectionKey(keyQ, views[1:]))
	}
	assertAllDiffer(t, gencache.CollectionKey(keyP, []articleView{{first, "ada"}}), gencache.CollectionKey(keyP, []articleView{{first, "bob"}}))

	before, after := gencache.NewKey(articleView{first, "ada"}), gencache.NewKey(articleView{edited, "ada"})
	assert.NotEqual(t, before, after)
	assert.Equal(t, before.Identity(), after.Identity(), "the record brings its version")
}

func TestACacheKeyThatSeesTheWholeStructStandsForIt(t *testing.T) {
	a := article{"a", 1}
	assertOneKey(t, a, struct{ article }{a}, countedArticle{a, 1}, &countedArticle{a, 2}, annotated[int]{a, 1})
	assertOneKey(t, &pointerRecord{1}, &countedRow{&pointerRecord{1}, 1})
}

type (
	// A redacted token can be written only, and a password can be read from a configuration file too.
	redacted struct{ secret string }
	password struct{ secret string }
	postcode struct{ code string }
)

func (redacted) MarshalText() ([]byte, error)   { return []byte("hidden"), nil }
func (password) MarshalText() ([]byte, error)   { return []byte("hidden"), nil }
func (p postcode) MarshalText() ([]byte, error) { return []byte(p.code), nil }

func (p *password) UnmarshalText(text []byte) error {
	p.secret = string(text)
	return nil
}

func (p *postcode) UnmarshalText(text []byte) error {
	p.code = string(text)
	return nil
}

func TestTextStandsOnlyForAValueThatCanBeReadFromIt(t *testing.T) {
	assertOneKey(t, "1234", postcode{"1234"}, &postcode{"1234"})
	assertOneKey(t, redacted{"a"}, &redacted{"a"})
	assertAllDiffer(t, keyOfEach(redacted{"a"}, redacted{"b"}, password{"a"}, password{"b"}, "hidden")...)
	assert.NotContains(t, gencache.NewKey(password{"sesame"}, redacted{"sesame"}).String(), "sesame")
}

func TestAStructIsItsTypeAndItsFields(t *testing.T) {
	type (
		byAuthor struct{ ID int }
		byTag    struct{ ID int }
		filter   struct {
			Status []string
			After  *time.Time
			Owner  *article
			Row    pointerRecord
			limit  int
		}
	)
	assertAllDiffer(t, keyOfEach(
		byAuthor{1}, byAuthor{2}, byTag{1}, struct{ ID int }{1}, struct{ No int }{1}, map[string]int{"ID": 1}, []int{1}, struct{}{},
		filter{}, filter{limit: 1}, filter{After: &someNoon}, filter{Status: []string{""}}, filter{Row: pointerRecord{1}},
		filter{Owner: &article{"a", 1}}, filter{Owner: &article{"a", 2}},
	)...)
	assertOneKey(t, byAuthor{1}, &byAuthor{1})
	older, newer := gencache.NewKey(filter{Owner: &article{"a", 1}}), gencache.NewKey(filter{Owner: &article{"a", 2}})
	assert.Equal(t, older.Identity(), newer.Identity(), "a record in a field brings its version")
	assert.Equal(t, "(test.byTag{ID: 1})", gencache.NewKey(byTag{1}).String())
}

func TestURLsZonesAndBigFloatsAreParts(t *testing.T) {
	link := url.URL{Scheme: "https", Host: "example.com", Path: "/a"}
	assertOneKey(t, "https://example.com/a", link, &link)
	assertOneKey(t, zoneNamed(t, "Europe/Berlin"), zoneNamed(t, "Europe/Berlin"))
	assertOneKey(t, "0.1", big.NewFloat(0.1))
	assertOneKey(t, "0.5", big.NewFloat(0.5).SetPrec(200))
	tenth := func(precision uint) *big.Float {
		f, _ := new(big.Float).SetPrec(precision).SetString("0.1")
		return f
	}
	assertAllDiffer(t, keyOfEach(
		zoneNamed(t, "Europe/Berlin"), zoneNamed(t, "Europe/Paris"), zoneNamed(t, "CET"), time.FixedZone("CET", 3600),
		time.FixedZone("", 3600), time.FixedZone("", 7200), time.UTC, "UTC", tenth(24), tenth(53), tenth(200),
	)...)
}

func TestGeneratedValuesThatDifferGiveDifferentKeys(t *testing.T) {
	g := randvalue.New(
		[]int{0, 1, -1, 300}, []uint8{0, 'e', 's'}, []float64{0, 1.5}, []bool{false, true},
		[]string{"", "a", "e", "s\x01a", "\xff"}, []any{nil, 0, "", []int{}, struct{}{}},
		[]time.Time{{}, someNoon, someNoon.Add(1)}, []netip.Addr{{}, someAddress},
		[]*time.Location{nil, time.UTC, zoneNamed(t, "Asia/Tokyo")}, []url.URL{{}, {Path: "a"}, {RawQuery: "a"}},
		[]addressAndRoute{{}, {someAddress, ""}, {someAddress, "a"}}, []timeAndRoom{{room: 1}, {room: 2}},
		[]ticketAndSeat{{Seat: 1}, {Seat: 2}}, []article{{"a", 1}, {"a", 2}, {"b", 1}},
	)
	g.Unexported = true
	for seed := range uint64(1000) {
		of := g.Type(seed)
		part := g.Value(of, seed).Addr().Interface()
		k := gencache.NewKey(part)
		require.NoError(t, k.Err(), "seed %d", seed)
		require.Equal(t, k, gencache.NewKey(g.Value(of, seed).Interface()), "seed %d", seed)
		for _, variant := range g.Variants(of, seed) {
			require.NotEqual(t, k, gencache.NewKey(variant.Interface()), "seed %d: %v", seed, k)
			require.NotEqual(t, keyP.Version(part), keyP.Version(variant.Interface()), "seed %d: %v", seed, k)
		}
	}
}

func TestThePackageOfAStructIsPartOfItsKey(t *testing.T) {
	assert.Contains(t, storedForms(map[string]gencache.Key{"": gencache.NewKey(token.Position{})})[""][0], hex.EncodeToString([]byte("go/token.Position")))
}
