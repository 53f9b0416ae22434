//go:build !go1.27

package wrap

import (
	"context"
	"database/sql/driver"
)

// Before Go 1.27, database/sql scans every column itself.

func (r *rows) withScanner() driver.Rows { return r }

func (*conn) withScanner(_ context.Context, r describedRows) driver.Rows { return r }

func (*conn) canScanLike(driver.Rows) bool { return true }
