package sqlkey

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"reflect"
	"time"

	"github.com/gencache/gencache"
)

// maxDepth ends the walk of a cyclic argument.
const maxDepth = 32

// identity returns the unversioned key of a query and its arguments.
func identity(query string, args []any) (gencache.Key, error) {
	parts := []any{"sqlkey", query}
	for i, arg := range args {
		named, ok := arg.(sql.NamedArg)
		if !ok {
			named.Value = arg
		}
		part, err := asSent(named.Value, 0)
		if err != nil {
			return gencache.Key{}, fmt.Errorf("argument %d: %w", i+1, err)
		}
		parts = append(parts, named.Name, part)
	}
	key := gencache.NewKey(parts...)
	if key.Err() == nil {
		return key, nil
	}
	for i := range args {
		// The key's own error counts parts, which the caller never saw.
		if err := gencache.NewKey(parts[3+2*i]).Err(); err != nil {
			return key, fmt.Errorf("argument %d: %w", i+1, err)
		}
	}
	return key, key.Err()
}

// asSent returns a key part that tells arg from every argument that a driver sends differently. NewKey alone does
// not: it prefers a type's kind or CacheKey to its Value method.
func asSent(arg any, depth int) (any, error) {
	if depth > maxDepth {
		return nil, fmt.Errorf("%w: nested deeper than %d, or cyclic", gencache.ErrInvalidKey, maxDepth)
	}
	v := reflect.ValueOf(arg)
	if arg == nil || v.Kind() == reflect.Pointer && v.IsNil() && v.Type().Elem().Implements(valuerType) {
		return nil, nil
	}
	if valuer, ok := arg.(driver.Valuer); ok {
		value, err := valuer.Value()
		if err != nil {
			return nil, err
		}
		return asSent(value, depth+1)
	}
	switch kind := v.Kind(); {
	case (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map) && v.IsNil():
		return nil, nil
	case kind == reflect.Pointer && v.Elem().Kind() != reflect.Struct:
		return asSent(v.Elem().Interface(), depth+1)
	case (kind == reflect.Slice || kind == reflect.Array) && v.Type().Elem().Kind() != reflect.Uint8:
		return listAsSent(v, depth+1)
	case kind == reflect.Map && v.Type().Key().Kind() == reflect.String:
		return mapAsSent(v, depth+1)
	default:
		return scalarAsSent(arg), nil
	}
}

var valuerType = reflect.TypeFor[driver.Valuer]()

func scalarAsSent(arg any) any {
	value, err := driver.DefaultParameterConverter.ConvertValue(arg)
	if err != nil {
		return arg // the driver may know the type; NewKey takes it or says why not
	}
	// pgx sends an enum as its name, and a time.Duration as an interval. No other part is a map with such keys.
	if s, ok := arg.(fmt.Stringer); ok {
		if _, isTime := value.(time.Time); !isTime {
			return map[bool]any{false: value, true: s.String()}
		}
	}
	return value
}

func listAsSent(v reflect.Value, depth int) (_ any, err error) {
	list := make([]any, v.Len())
	for i := range list {
		if list[i], err = asSent(v.Index(i).Interface(), depth); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func mapAsSent(v reflect.Value, depth int) (_ any, err error) {
	m := make(map[string]any, v.Len())
	for name, value := range v.Seq2() {
		if m[name.String()], err = asSent(value.Interface(), depth); err != nil {
			return nil, err
		}
	}
	return m, nil
}
