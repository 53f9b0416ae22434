package sqllog

import (
	"database/sql"
	"database/sql/driver"

	"github.com/gencache/gencache/internal/sql/wrap"
)

// Open is [sql.Open] for a pool whose queries are tracked: each one that is made with a loader's context makes the value
// depend on the tables that it reads, whether or not it is prepared. Other queries run as they would. The pool may
// lead to the primary or to a replica.
//
// The connection that [sql.Conn.Raw] gives is a wrapper, whose method Unwrap() driver.Conn returns the driver's own.
func (l *Log) Open(driverName, dataSourceName string) (*sql.DB, error) {
	c, err := wrap.NamedConnector(driverName, dataSourceName)
	if err != nil {
		return nil, err
	}
	return l.OpenDB(c), nil
}

// OpenDB is [sql.OpenDB] for a pool whose queries are tracked, as by [Log.Open].
func (l *Log) OpenDB(c driver.Connector) *sql.DB {
	return sql.OpenDB(wrap.Tracked(c, l.parts().Tracker))
}
