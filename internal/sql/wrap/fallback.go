package wrap

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
)

// These functions call a driver as database/sql does: by its methods that take a context, or else by the older ones.

func prepare(ctx context.Context, c driver.Conn, text string) (driver.Stmt, error) {
	if c, ok := c.(driver.ConnPrepareContext); ok {
		return c.PrepareContext(ctx, text)
	}
	return c.Prepare(text)
}

func begin(ctx context.Context, c driver.Conn, options driver.TxOptions) (driver.Tx, error) {
	if c, ok := c.(driver.ConnBeginTx); ok {
		return c.BeginTx(ctx, options)
	}
	if sql.IsolationLevel(options.Isolation) != sql.LevelDefault {
		return nil, errors.New("sql: driver does not support non-default isolation level")
	}
	if options.ReadOnly {
		return nil, errors.New("sql: driver does not support read-only transactions")
	}
	return c.Begin() //nolint:staticcheck // the driver has nothing newer
}

func execConn(ctx context.Context, c driver.Conn, text string, args []driver.NamedValue) (driver.Result, error) {
	if c, ok := c.(driver.ExecerContext); ok {
		return c.ExecContext(ctx, text, args)
	}
	old, ok := c.(driver.Execer) //nolint:staticcheck // the driver has nothing newer
	if !ok {
		return nil, driver.ErrSkip
	}
	values, err := unnamed(ctx, args)
	if err != nil {
		return nil, err
	}
	return old.Exec(text, values)
}

func queryConn(ctx context.Context, c driver.Conn, text string, args []driver.NamedValue) (driver.Rows, error) {
	if c, ok := c.(driver.QueryerContext); ok {
		return c.QueryContext(ctx, text, args)
	}
	old, ok := c.(driver.Queryer) //nolint:staticcheck // the driver has nothing newer
	if !ok {
		return nil, driver.ErrSkip
	}
	values, err := unnamed(ctx, args)
	if err != nil {
		return nil, err
	}
	return old.Query(text, values)
}

func execStmt(ctx context.Context, s driver.Stmt, args []driver.NamedValue) (driver.Result, error) {
	if s, ok := s.(driver.StmtExecContext); ok {
		return s.ExecContext(ctx, args)
	}
	values, err := unnamed(ctx, args)
	if err != nil {
		return nil, err
	}
	return s.Exec(values) //nolint:staticcheck // lib/pq's statement for COPY has nothing newer
}

func queryStmt(ctx context.Context, s driver.Stmt, args []driver.NamedValue) (driver.Rows, error) {
	if s, ok := s.(driver.StmtQueryContext); ok {
		return s.QueryContext(ctx, args)
	}
	values, err := unnamed(ctx, args)
	if err != nil {
		return nil, err
	}
	return s.Query(values) //nolint:staticcheck // the driver has nothing newer
}

// queryOrPrepare prepares the query if the driver asks for that. The caller closes temporary, unless it is nil, after
// the rows.
func queryOrPrepare(ctx context.Context, c driver.Conn, text string, args []driver.NamedValue) (_ driver.Rows, temporary driver.Stmt, _ error) {
	rows, err := queryConn(ctx, c, text, args)
	if !errors.Is(err, driver.ErrSkip) {
		return rows, nil, err
	}
	s, err := prepare(ctx, c, text)
	if err != nil {
		return nil, nil, err
	}
	if want := s.NumInput(); want >= 0 && want != len(args) {
		err = fmt.Errorf("sql: expected %d arguments, got %d", want, len(args))
	} else if rows, err = queryStmt(ctx, s, args); err == nil {
		return rows, s, nil
	}
	_ = s.Close() // the first error is the one to report
	return nil, nil, err
}

// unnamed returns the values of args, for a method that takes neither names nor a context.
func unnamed(ctx context.Context, args []driver.NamedValue) ([]driver.Value, error) {
	values := make([]driver.Value, len(args))
	for i, arg := range args {
		if arg.Name != "" {
			return nil, errors.New("sql: driver does not support the use of Named Parameters")
		}
		values[i] = arg.Value
	}
	return values, ctx.Err()
}
