package sqllog

import (
	"database/sql"
	"database/sql/driver"

	"github.com/gencache/gencache/internal/sql/session"
	"github.com/gencache/gencache/internal/sql/sqltext"
	"github.com/gencache/gencache/internal/sql/wrap"
)

// Open is [sql.Open] for a pool whose statements are tracked, whether or not they are prepared. A query that a loader
// makes causes its value to depend on the rows and columns that the query reads. A write holds in this process at once,
// whatever [Options.Poll] is. While a transaction has written a table, values that depend on that table miss here.
//
// The pool may lead to the primary, or to a server that says it is a replica: a PostgreSQL standby, or a MySQL or
// MariaDB server that is read-only. What is read from any other database is not stored.
//
// The connection that [sql.Conn.Raw] gives is a wrapper, whose method Unwrap() driver.Conn returns the driver's own.
// An SQLite connection without a busy timeout gets one of five seconds, because the log uses the same file.
func (l *Log) Open(driverName, dataSourceName string) (*sql.DB, error) {
	c, err := wrap.NamedConnector(driverName, dataSourceName)
	if err != nil {
		return nil, err
	}
	return l.openDB(c, session.Options{}), nil
}

// OpenDB is [sql.OpenDB] for a pool whose statements are tracked, as by [Log.Open]. A connector's hooks may change a
// connection whenever it is reused, so a loader's query costs one more statement, which reads the search path.
func (l *Log) OpenDB(c driver.Connector) *sql.DB { return l.openDB(c, session.Options{Hooks: true}) }

func (l *Log) openDB(c driver.Connector, o session.Options) *sql.DB {
	pool := session.NewPool(l.parts().Tracker, o)
	if pool.Syntax() == sqltext.SQLite {
		c = wrap.WithBusyTimeout(c)
	}
	return sql.OpenDB(&wrap.Connector{Connector: c, Pool: pool})
}
