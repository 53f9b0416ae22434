//go:build go1.27

package wrap

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// From Go 1.27 on, a driver may scan a column itself. pgx does, and so takes destinations that database/sql refuses, such
// as a slice for an array. The wrapper's rows must take them too.

// withScanner gives r the driver's own way to scan, if that has one.
func (r *rows) withScanner() driver.Rows {
	if scanner, ok := r.inner.(driver.RowsColumnScanner); ok {
		return scanningRows{r, scanner}
	}
	return r
}

type scanningRows struct {
	*rows
	scanner driver.RowsColumnScanner
}

func (r scanningRows) NextRow() error { return r.note(r.scanner.NextRow()) }

func (r scanningRows) ScanColumn(scanCtx driver.ScanContext, i int, dest any) error {
	return r.scanner.ScanColumn(scanCtx, i, dest)
}

// withScanner does the same for rows that come from the cache.
func (c *conn) withScanner(ctx context.Context, r describedRows) driver.Rows {
	if !c.isPgx() {
		return r
	}
	return &pgxRows{describedRows: r, ctx: ctx, conn: c}
}

// canScanLike reports whether rows from the cache take every destination that r does. They may not if an unknown driver
// scans for itself, as one that wraps pgx may. MySQL's does so only to be quicker.
func (c *conn) canScanLike(r driver.Rows) bool {
	if wrapper, ok := r.(scanningRows); ok {
		r = wrapper.inner
	}
	_, scans := r.(driver.RowsColumnScanner)
	return !scans || c.isPgx() || packageOf(reflect.TypeOf(r)) == "github.com/go-sql-driver/mysql"
}

func (c *conn) isPgx() bool {
	return packageOf(reflect.TypeOf(c.connector.Driver())) == pgxPackage+"/stdlib"
}

// packageOf returns the package of the type that t points to.
func packageOf(t reflect.Type) string {
	if t == nil || t.Kind() != reflect.Pointer {
		return ""
	}
	return t.Elem().PkgPath()
}

// pgxRows scan recorded values as pgx would have scanned the server's bytes.
type pgxRows struct {
	describedRows
	ctx  context.Context
	conn *conn
	row  []driver.Value

	// These are set when they are first needed.
	types typeMap
	oids  []uint32
}

// A typeMap is pgx's *pgtype.Map. This module does not import pgx, so it reaches one by the names of its methods.
type typeMap interface {
	Encode(oid uint32, format int16, value any, buffer []byte) ([]byte, error)
	Scan(oid uint32, format int16, data []byte, dest any) error
}

// PostgreSQL's formats.
const (
	textFormat   = 0
	binaryFormat = 1
)

func (r *pgxRows) NextRow() error {
	if r.row == nil {
		r.row = make([]driver.Value, len(r.Columns()))
	}
	return r.Next(r.row)
}

func (r *pgxRows) ScanColumn(scanCtx driver.ScanContext, i int, dest any) (err error) {
	if v := reflect.ValueOf(dest); v.Kind() != reflect.Pointer || v.IsNil() || isStandard(v.Type()) {
		return sql.ConvertAssign(scanCtx, dest, r.row[i])
	}
	if err := r.findTypes(); err != nil {
		return err
	}
	// pgx has given text and JSON as the server sent them. The other types it has decoded.
	var data []byte
	var format int16 = textFormat
	switch v := r.row[i].(type) {
	case nil:
	case string:
		data = append([]byte{}, v...)
	case []byte:
		data = v
		if r.ColumnTypeDatabaseTypeName(i) == "BYTEA" {
			format = binaryFormat
		}
	default:
		format = binaryFormat
		if data, err = r.types.Encode(r.oids[i], format, v, nil); err != nil {
			return err
		}
	}
	return r.types.Scan(r.oids[i], format, data, dest)
}

var errNoTypeMap = errors.New("sqlcache: this version of pgx does not show its types; scan into a string, bytes or an sql.Scanner")

// findTypes takes the types from the connection, because a hook may have registered some.
func (r *pgxRows) findTypes() error {
	if r.types != nil {
		return nil
	}
	if err := r.conn.connect(r.ctx); err != nil {
		return err
	}
	own := reflect.ValueOf(r.conn.inner).MethodByName("Conn")
	if !own.IsValid() {
		return errNoTypeMap
	}
	found := own.Call(nil)[0].MethodByName("TypeMap").Call(nil)[0]
	types, ok := reflect.TypeAssert[typeMap](found)
	if !ok {
		return errNoTypeMap
	}
	for i := range r.row {
		// pgx names a type by its number if the map lacks it.
		name := r.ColumnTypeDatabaseTypeName(i)
		oid, _ := strconv.ParseUint(name, 10, 32)
		if t := found.MethodByName("TypeForName").Call([]reflect.Value{reflect.ValueOf(strings.ToLower(name))})[0]; !t.IsNil() {
			oid = t.Elem().FieldByName("OID").Uint()
		}
		r.oids = append(r.oids, uint32(oid))
	}
	r.types = types
	return nil
}

// isStandard reports whether database/sql can scan into a pointer of type t. pgx leaves those to it.
func isStandard(t reflect.Type) bool {
	const deepest = 8 // a pointer type can point to itself
	for range deepest {
		if t.Implements(reflect.TypeFor[sql.Scanner]()) {
			return true
		}
		if t.Implements(reflect.TypeFor[interface{ ScanBytes([]byte) error }]()) ||
			t.Implements(reflect.TypeFor[interface{ ScanIndexType() any }]()) { // pgx's own kinds of slice
			return false
		}
		if t.Kind() != reflect.Pointer {
			break
		}
		t = t.Elem()
	}
	switch t.Kind() {
	case reflect.Array, reflect.Map, reflect.Pointer:
		return false
	case reflect.Slice:
		return t.Elem().Kind() == reflect.Uint8
	case reflect.Struct:
		return t.ConvertibleTo(reflect.TypeFor[time.Time]())
	}
	return true
}
