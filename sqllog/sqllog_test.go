package sqllog

import (
	"database/sql"
	"testing"

	"github.com/stretchr/testify/assert"
)

// What needs a database is tested in integration/sqllog.

func TestNewNamesWhatIsWrong(t *testing.T) {
	db := new(sql.DB)
	for message, o := range map[string]Options{
		"Poll is negative":   {Poll: -1},
		"Retain is negative": {Retain: -1},
		"has no name":        {Tables: []Table{{}}},
		"both By and Ignore": {Tables: []Table{{Name: "t", By: []string{"c"}, Ignore: []string{"c"}}}},
	} {
		_, err := New(db, SQLite, o)
		assert.ErrorContains(t, err, message)
	}
	_, err := New(db, 0, Options{})
	assert.ErrorContains(t, err, "unknown dialect")
	_, err = New(nil, SQLite, Options{})
	assert.ErrorContains(t, err, "nil")
}
