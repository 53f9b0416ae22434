package wrap

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"reflect"

	"github.com/gencache/gencache/internal/sql/session"
)

// CheckNamedValue lets the driver convert an argument. With a cache there may be no driver's connection yet, so every
// argument is taken as it is, and converted if it has to be sent.
func (c *conn) CheckNamedValue(arg *driver.NamedValue) error {
	if c.connector.Cache != nil {
		return nil
	}
	return checkWith(c.inner, arg)
}

func checkWith(checker any, arg *driver.NamedValue) error {
	if checker, ok := checker.(driver.NamedValueChecker); ok {
		return checker.CheckNamedValue(arg)
	}
	return driver.ErrSkip
}

func (s *stmt) CheckNamedValue(arg *driver.NamedValue) error {
	var checker any = s.conn.inner
	if _, ok := s.Stmt.(driver.NamedValueChecker); ok {
		checker = s.Stmt
	}
	return checkWith(checker, arg)
}

// convert does what CheckNamedValue has put off, as database/sql would have, and with its words for an error.
func (c *conn) convert(args []driver.NamedValue) ([]driver.NamedValue, error) {
	if c.connector.Cache == nil {
		return args, nil
	}
	converted := make([]driver.NamedValue, 0, len(args))
	for _, arg := range args {
		arg.Ordinal = len(converted) + 1
		err := checkWith(c.inner, &arg)
		if errors.Is(err, driver.ErrSkip) {
			arg.Value, err = driver.DefaultParameterConverter.ConvertValue(arg.Value)
		}
		switch {
		case err == nil:
			converted = append(converted, arg)
		case errors.Is(err, driver.ErrRemoveArgument):
		case arg.Name != "":
			return nil, fmt.Errorf("sql: converting argument with name %q type: %w", arg.Name, err)
		default:
			return nil, fmt.Errorf("sql: converting argument $%d type: %w", arg.Ordinal, err)
		}
	}
	return converted, nil
}

const pgxPackage = "github.com/jackc/pgx/v5"

// splitOptions takes pgx's options, its named arguments among them, from the front of args. If one rewrites the text,
// nothing is known of the statement. The types are told by their package, because this module does not import pgx.
func (c *conn) splitOptions(st *session.Statement, args []driver.NamedValue) (_ *session.Statement, options []any, rest []driver.NamedValue) {
	for rest = args; len(rest) > 0 && !driver.IsValue(rest[0].Value); rest = rest[1:] {
		option := rest[0].Value
		t := reflect.TypeOf(option)
		isPgx := t.PkgPath() == pgxPackage
		isNamedArgs := isPgx && t.Kind() == reflect.Map
		if !isNamedArgs && t.NumMethod() > 0 && reflect.ValueOf(option).MethodByName("RewriteQuery").IsValid() {
			return c.connector.Pool.Unknown(), nil, nil
		}
		if !isPgx {
			break
		}
		options = append(options, option)
	}
	return st, options, rest
}
