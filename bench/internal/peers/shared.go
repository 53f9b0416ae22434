package peers

import "time"

var epoch = time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)

// UpdatedAt returns the time that stands for a version.
func UpdatedAt(version int64) time.Time { return epoch.Add(time.Duration(version) * time.Microsecond) }

// Check panics on an error that only a bug can cause.
func Check(err error) {
	if err != nil {
		panic(err)
	}
}

// Must is [Check] for a call that also returns a value.
func Must[T any](v T, err error) T {
	Check(err)
	return v
}
