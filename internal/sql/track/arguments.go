package track

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/gencache/gencache/internal/sql/sqltext"
)

// arguments are those of one query, as the database will get them. If that is not sure, there are none.
type arguments struct {
	syntax     sqltext.Syntax
	byPosition []driver.NamedValue
	byName     map[string]any
}

// bind finds which argument each placeholder gets. It fails if one makes the query read the clock.
func (p *Plan) bind(args []driver.NamedValue) (a arguments, err error) {
	a.syntax = p.syntax
	if p.syntax == sqltext.Postgres {
		if args, a.byName, err = withoutOptions(args); err != nil {
			return a, err
		}
	}
	if p.takesTimes {
		if err := checkClock(args, a.byName, p.syntax); err != nil {
			return a, err
		}
	}
	switch {
	case a.byName != nil:
	case slices.ContainsFunc(args, func(arg driver.NamedValue) bool { return arg.Name != "" }):
		if p.syntax == sqltext.SQLite {
			a.byName = byName(args)
		}
	case len(args) == p.arguments:
		a.byPosition = args
	}
	return a, nil
}

// withoutOptions removes the leading arguments that are meant for pgx itself, and returns its named arguments if they
// are among them. The types are told by their names, because this module does not import pgx.
func withoutOptions(args []driver.NamedValue) (rest []driver.NamedValue, named map[string]any, err error) {
	for ; len(args) > 0 && !driver.IsValue(args[0].Value); args = args[1:] {
		t := reflect.TypeOf(args[0].Value)
		isPgx := strings.HasSuffix(t.PkgPath(), "/pgx/v5")
		switch {
		case isPgx && t.ConvertibleTo(namedArguments):
			named, _ = reflect.ValueOf(args[0].Value).Convert(namedArguments).Interface().(map[string]any)
		case isPgx && (t.Name() == "QueryExecMode" || strings.HasPrefix(t.Name(), "QueryResultFormats")):
		case t.NumMethod() > 0 && reflect.ValueOf(args[0].Value).MethodByName("RewriteQuery").IsValid():
			return nil, nil, fmt.Errorf("an argument of type %s rewrites it", t)
		default:
			return args, named, nil
		}
	}
	return args, named, nil
}

var namedArguments = reflect.TypeFor[map[string]any]()

// byName returns nil unless every argument has a name of its own. Drivers differ in what they do otherwise.
func byName(args []driver.NamedValue) map[string]any {
	named := make(map[string]any, len(args))
	for _, arg := range args {
		if _, again := named[arg.Name]; again || arg.Name == "" {
			return nil
		}
		named[arg.Name] = arg.Value
	}
	return named
}

var errClock = errors.New(`an argument may be read as the present time, as "now" is; pass a time.Time`)

func checkClock(args []driver.NamedValue, named map[string]any, syntax sqltext.Syntax) error {
	for _, arg := range args {
		if readsClock(arg.Value, syntax) {
			return errClock
		}
	}
	for _, arg := range named {
		if readsClock(arg, syntax) {
			return errClock
		}
	}
	return nil
}

func readsClock(arg any, syntax sqltext.Syntax) bool {
	isRelative := func(v value) bool {
		subsecond := syntax == sqltext.SQLite && strings.HasPrefix(sqltext.Lower(v.text), "subsec") // it may stand for now
		return v.class >= text && (subsecond || sqltext.RelativeTime(v.text, syntax) != "")
	}
	v := valueOf(arg)
	if v.class != unknown {
		return isRelative(v)
	}
	list, ok := listOf(arg)
	if !ok || list.Len() == 0 || list.Index(0).CanInt() {
		return false
	}
	for i := range list.Len() {
		if isRelative(valueOf(list.Index(i).Interface())) {
			return true
		}
	}
	return false
}

// values appends what the text has written: one value, or at most limit elements of an array.
func (a *arguments) values(values []value, written *sqltext.Value, limit int) (all []value, ok bool) {
	var arg any
	switch position := written.Argument.Position; {
	case written.Kind == sqltext.Number:
		n, err := strconv.ParseInt(written.Text, 10, 64)
		return append(values, value{integer, strconv.FormatInt(n, 10)}), err == nil && !written.IsArray
	case written.Kind == sqltext.String && !written.IsArray:
		return append(values, value{text, written.Text}), true
	case written.Kind == sqltext.String:
		return appendArray(values, written.Text, limit)
	case position > 0 && position <= len(a.byPosition):
		arg = a.byPosition[position-1].Value
	default:
		if arg, ok = a.byName[written.Argument.Name]; !ok || written.Argument.Name == "" {
			return values, false
		}
	}
	v := valueOf(arg)
	if !written.IsArray || v.class == null {
		return append(values, v), true
	}
	if v.class == text { // pq.Array gives a list as one text
		return appendArray(values, v.text, limit)
	}
	list, ok := listOf(arg)
	if !ok || list.Len() > limit {
		return values, false
	}
	for i := range list.Len() {
		values = append(values, valueOf(list.Index(i).Interface()))
	}
	return values, true
}

// appendArray reads PostgreSQL's text for an array of one dimension, such as {1,"a b",NULL}.
func appendArray(values []value, array string, limit int) (all []value, ok bool) {
	rest, opens := strings.CutPrefix(array, "{")
	if !opens || rest == "}" {
		return values, opens
	}
	for ; limit > 0; limit-- {
		var element value
		if element, rest, ok = cutElement(strings.TrimLeft(rest, " ")); !ok {
			break
		}
		values = append(values, element)
		if rest, ok = strings.CutPrefix(rest, ","); !ok {
			return values, rest == "}"
		}
	}
	return values, false
}

func cutElement(s string) (element value, rest string, ok bool) {
	if !strings.HasPrefix(s, `"`) {
		end := strings.IndexAny(s, ",}{\"\\\t\n\v\f\r")
		if end < 0 {
			return element, "", false
		}
		if element = (value{text, strings.TrimRight(s[:end], " ")}); strings.EqualFold(element.text, "null") {
			element = value{class: null}
		}
		return element, s[end:], true
	}
	var unquoted []byte
	for i := 1; i < len(s); i++ {
		switch {
		case s[i] == '"':
			return value{text, string(unquoted)}, s[i+1:], true
		case s[i] == '\\' && i+1 < len(s):
			i++
		}
		unquoted = append(unquoted, s[i])
	}
	return element, "", false
}
