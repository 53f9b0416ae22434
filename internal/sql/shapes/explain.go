package shapes

import (
	"regexp"
	"strings"

	"github.com/gencache/gencache/internal/event"
)

// The sentences here are read by somebody who has no manual at hand. Code in them stands between backticks.

// An explanation says why calls were slow, and what would help. It has no help if nothing is wrong.
type explanation struct{ why, help string }

// A subject is what is known of the query, or the loader, whose misses are explained.
type subject struct {
	loader  bool
	evicts  bool
	unkeyed []string // see [Shape.SetUnkeyed]
}

func (t *Table) explain(c Cause, s subject) Cost {
	var e explanation
	switch {
	case c.reason == "":
		e = explainRefusal(c.text, s)
	case isTracked(c.scope) && t.Describe != nil:
		return t.explainWrite(c, s)
	case c.reason == event.Absent && s.evicts:
		e = evicted
	default:
		e = reasons[c.reason]
	}
	if e.why == "" {
		e.why = "It missed: " + string(c.reason) + "."
	}
	return Cost{Why: e.why, Help: e.help}
}

var (
	slowHits = explanation{
		"Its hits save little, because they wait for a check for changes, and the query itself is quick.",
		"If a result may be a little old, set `Options.Log.Poll` to that age, and hits will wait for no check. " +
			"Otherwise `cachehttp.Middleware` is the best there is: under it, only the first hit of a request waits.",
	}
	evicted = explanation{
		"Its arguments were new, or its result had been dropped from memory.",
		"Memory is full. If the same arguments do come again, raise `MaxBytes`.",
	}
	tooLarge = explanation{"Its result is too large to keep.", "Select fewer columns, or read the rows a page at a time."}
)

var reasons = map[event.Reason]explanation{
	event.Absent:        {why: "Its arguments were new, or its result was no longer in memory."},
	event.TooLarge:      tooLarge,
	event.Bypassed:      {why: "The cache was bypassed."},
	event.SchemaChanged: {why: "The schema changed, which outdates every result."},
	event.Deleted:       {why: "Its result was deleted from the cache."},
	event.Forgotten:     {why: "The log lost some changes, so its result could not be trusted."},
	event.LogUnheard: {
		"The check for changes failed, or took too long.",
		"The store's logger has the error. If the database is only slow, raise `RemoteTimeout`.",
	},
	event.OpenTransaction: {
		"An open transaction of this process had written a table that it reads.",
		"Keep such transactions short.",
	},
	event.ReplicaBehind: {
		"It was read from a replica that had not caught up.",
		"Reduce the replica's lag, or read from the primary.",
	},
}

// A rule explains the refusals whose text matches its pattern. $1 stands for a name from that text.
type rule struct {
	pattern *regexp.Regexp
	explanation
	allow bool // in a loader, Options.Allow helps too
}

func when(pattern, why, help string) rule {
	return rule{pattern: regexp.MustCompile(pattern), explanation: explanation{why, help}}
}

func (r rule) orAllow() rule {
	r.allow = true
	return r
}

const (
	callInstall = "Call `Install` after the migrations, at every start."
	passTime    = "Pass the time as an argument instead, rounded as far as you can accept: `time.Now().Truncate(time.Minute)`."
	clockNames  = `now|current_(?:date|time|timestamp)|local(?:time|timestamp)|(?:clock|statement|transaction|unix|utc)_timestamp|` +
		`cur(?:date|time)|sysdate|utc_(?:date|time)|today|tomorrow|yesterday`
)

// rules go by the text of an error, because each of many packages has its own. The first that matches counts.
// A new rule needs a case in integration/sqlcache/advice_test.go, which fails if its error is reworded.
var rules = []rule{
	when(`^a timestamp is among`, "A timestamp is among its arguments, so nearly every call is a new query.",
		"Round the time as far as you can accept, so that calls repeat: `time.Now().Truncate(time.Minute)`."),
	when(`(?i)it uses "(?:`+clockNames+`)"|read as the present time`, "It is never cached, because it reads the clock.", passTime).orAllow(),
	when(`(?i)it uses "(rand|random|gen_random_uuid|uuid|nextval)"`, "It is never cached, because `$1` differs each time.", ""),
	when(`it uses "@`, "It is never cached, because it reads a variable.", "Pass its value as an argument.").orAllow(),
	when(`it uses "([^"]*)"`, "It is never cached, because `$1` may read tables, the session or the clock.",
		"Pass its value as an argument. On PostgreSQL, declare a function `IMMUTABLE` if it depends on its arguments alone.").orAllow(),
	when(`^it is unclear where`, "It is not cached, and a backslash or a stray quote leaves it unclear where one of its strings ends.",
		"Pass that string as an argument."),
	when(`table "([^"]*)" has a row policy`, "It is never cached, because `$1` has a row policy.", "").orAllow(),

	when(`^the log is not installed`, "Nothing is cached yet, because the database has no triggers.", callInstall),
	when(`the triggers of table "([^"]*)" are missing`, "It is not cached, because `$1` has no triggers, or old ones.", callInstall),
	when(`column "([^"]*)" is newer than the triggers of table "([^"]*)"`,
		"It is not cached, because `$2.$1` is newer than the table's triggers.", callInstall),
	when(`it reads "([^"]*)", which is not in Options.Tables`, "It is not cached, because `$1` is not watched.",
		"Add the table to `Tables` in `sqllog.Options`, and call `Install`."),

	when(`^it runs in a transaction`, "It ran in a transaction, whose view of the data may differ from everybody else's.",
		"Read outside the transaction where you can. On PostgreSQL at READ COMMITTED, reads before the first write are cached."),
	when(`another query's rows open`, "Its connection still had another query's rows open.", "Close those rows first."),
	when(`^it takes a lock`, "It is never cached, because it takes a lock.", ""),
	when(`^its result is too large`, tooLarge.why, tooLarge.help),
	when(`^its rows come slowly`, "Its rows come slowly, and its callers do not read them all.", "Add a `LIMIT`."),

	when(`^(reading|asking) .*`, "The cache failed while $0.", ""),
}

func explainRefusal(text string, s subject) explanation {
	for _, r := range rules {
		match := r.pattern.FindStringSubmatchIndex(text)
		if match == nil {
			continue
		}
		e := explanation{string(r.pattern.ExpandString(nil, r.why, text, match)), r.help}
		if r.allow && s.loader {
			e.help = strings.TrimSpace(e.help + " If the key or a TTL covers what it depends on, name it in `Allow` in `sqllog.Options`.")
		}
		return e
	}
	return explanation{why: strings.ToUpper(text[:1]) + text[1:] + "."}
}
