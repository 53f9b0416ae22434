package gencache

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/gencache/gencache/internal/engine"
)

// Config is the settings of a [Store]. The zero value works.
type Config struct {
	// MaxBytes is the memory for all of the store's caches, overhead included. The default is 64 MiB.
	MaxBytes int64
	// Log shares touches, deletes and clears with other processes. With one from package sqllog, a hit first waits for a
	// check of the log, so it is never older than a commit.
	Log Log
	// MaxLag is how long a touch made elsewhere may go unnoticed when the Log cannot be read, or when there is a
	// [Remote] and no Log. Values that were built from tracked queries miss at once instead. The default is 5 s.
	MaxLag time.Duration
	// RemoteTimeout bounds each call to a [Remote], each append to the Log, and a read's wait for a check of the Log.
	// The default is 250 ms.
	RemoteTimeout time.Duration
	// Logger is told when an outage of a Remote or the Log starts and ends, of values that cannot be stored or shared,
	// of mismatches, and of panics that no caller can be given. The default is [slog.Default].
	Logger *slog.Logger
	// VerifyRate is the share of fetches, from 0 to 1, whose hits are also loaded and compared, as under [Verify]. A
	// difference in a tracked value is a mismatch at once, if the log shows no write. In any other it may be a race with
	// a touch, so it is a mismatch only if the same entry differs again after MaxLag.
	VerifyRate float64
}

// A Store holds the memory and the generations of a process. Make one, and a [Cache] in it for each kind of value.
// It is safe for concurrent use.
type Store engine.Store

// NewStore starts a store. With a [Log] it first replays that, for 2 s at most, so that values in a remote can be
// used at once. A log that is away is no error.
func NewStore(c Config) (*Store, error) {
	err := errors.Join(
		notNegative("Config.MaxBytes", c.MaxBytes),
		notNegative("Config.MaxLag", c.MaxLag),
		notNegative("Config.RemoteTimeout", c.RemoteTimeout),
	)
	if !(c.VerifyRate >= 0 && c.VerifyRate <= 1) {
		err = errors.Join(err, fmt.Errorf("gencache: Config.VerifyRate is not between 0 and 1: %v", c.VerifyRate))
	}
	if err != nil {
		return nil, err
	}
	config := engine.Config{
		MaxBytes:      cmp.Or(c.MaxBytes, 64<<20),
		Log:           c.Log,
		MaxLag:        cmp.Or(c.MaxLag, 5*time.Second),
		RemoteTimeout: cmp.Or(c.RemoteTimeout, 250*time.Millisecond),
		Logger:        cmp.Or(c.Logger, slog.Default()),
		VerifyRate:    c.VerifyRate,
	}
	return (*Store)(engine.NewStore(config)), nil
}

func notNegative[T ~int64](name string, v T) error {
	if v < 0 {
		return fmt.Errorf("gencache: %s is negative: %v", name, v)
	}
	return nil
}

// Close frees the store's memory and stops its goroutines, waiting a second at most. It is safe at any moment, and
// more than once. Afterwards reads miss, and writes and fetches return [ErrClosed].
//
// Its error reports touches that never reached the [Log], and deletes that never reached a [Remote]. The clients behind
// those stay open.
func (s *Store) Close() error { return s.inner().Close() }

// SetBypass turns the whole store off, or on again, while it runs. While it is off every call behaves as under
// [Bypass]. Touches go on, so the entries that it kept are as valid afterwards as they would have been.
func (s *Store) SetBypass(on bool) { s.inner().SetBypass(on) }

// MaxLag returns [Config.MaxLag], or its default.
func (s *Store) MaxLag() time.Duration { return s.inner().MaxLag() }

func (s *Store) inner() *engine.Store { return (*engine.Store)(s) }
