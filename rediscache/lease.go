package rediscache

import (
	"context"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/gencache/gencache"
)

var _ gencache.Leaser = (*remote)(nil)

// releaseScript is sent in full, because a pipeline could not recover from NOSCRIPT within its round trip.
const releaseScript = `return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('DEL', KEYS[1]) or 0`

// An attempt is the three commands that ask for one lease, in the order in which the server runs them.
type attempt struct {
	take   *redis.BoolCmd
	holder *redis.StringCmd
	value  *redis.StringCmd
}

func (r *remote) AcquireMulti(ctx context.Context, keys []string, holder string, ttl time.Duration) ([]gencache.Lease, error) {
	pipe := r.client.Pipeline()
	attempts := make([]attempt, len(keys))
	for i, key := range keys {
		key = r.prefix + key
		lease := leaseKey(key)
		attempts[i] = attempt{pipe.SetNX(ctx, lease, holder, expiry(ttl)), pipe.Get(ctx, lease), pipe.Get(ctx, key)}
	}
	_, err := pipe.Exec(ctx)
	if err != nil && !isMiss(err) && !isFull(err) {
		return nil, r.failed("acquire leases", err)
	}
	leases := make([]gencache.Lease, len(keys))
	for i, a := range attempts {
		if leases[i], err = a.result(holder); err != nil {
			return nil, r.failed("acquire leases", err)
		}
	}
	return leases, nil
}

func (a attempt) result(asker string) (gencache.Lease, error) {
	taken, err := a.take.Result()
	full := isFull(err)
	if err != nil && !full {
		return gencache.Lease{}, err
	}
	holder, err := valueOf(a.holder)
	if err != nil {
		return gencache.Lease{}, err
	}
	value, err := valueOf(a.value)
	// A full server records no lease. Nobody could wait for one, so the asker should load.
	if taken || full && holder == nil {
		return gencache.Lease{Holder: asker, Value: value}, err
	}
	return gencache.Lease{Holder: string(holder), Value: value}, err
}

func isFull(err error) bool { return redis.HasErrorPrefix(err, "OOM") }

func (r *remote) ReleaseMulti(ctx context.Context, items []gencache.RemoteItem, keys []string, holder string) error {
	pipe := r.client.Pipeline()
	for _, item := range items {
		r.set(ctx, pipe, item)
	}
	for _, key := range keys {
		pipe.Eval(ctx, releaseScript, []string{leaseKey(r.prefix + key)}, holder)
	}
	_, err := pipe.Exec(ctx)
	return r.failed("set", err)
}

// slots is how many hash slots a cluster has. A key's slot is the CRC-16 of its hash tag, or of the whole key if it
// has no tag, modulo this number.
const slots = 16384

// leaseKey returns the key of the lease for a value's key. It lies in the same slot, so one node runs a pipeline's
// commands for both, in order.
//
// The usual way to share a slot is a hash tag, but none can spell a key whose prefix holds a stray brace. So the
// lease's key is the value's key with an ending. That leaves a tag as it is, and the ending's last four letters are
// chosen so that the CRC of the whole key gives the same slot too. No value's key has a space.
func leaseKey(key string) string {
	const separator = " lease "
	wanted := crc16(0, key)
	withZeros := crc16(wanted, separator+letters(0))
	return key + separator + letters(corrections()[(wanted^withZeros)%slots])
}

// corrections holds, for each set of bits in a slot's number, the least n whose letters flip those bits when they
// replace letters(0) at the end of a key. A CRC is linear, so the rest of the key has no say in that.
var corrections = sync.OnceValue(func() *[slots]uint16 {
	var table [slots]uint16
	zeros := crc16(0, letters(0))
	for n := 1<<16 - 1; n >= 0; n-- {
		table[(crc16(0, letters(uint16(n)))^zeros)%slots] = uint16(n)
	}
	return &table
})

// letters writes n in four hexadecimal digits, with the characters from @ to O, which differ only in their low bits.
func letters(n uint16) string {
	return string([]byte{'@' | byte(n>>12), '@' | byte(n>>8&15), '@' | byte(n>>4&15), '@' | byte(n&15)})
}

// crc16 continues a CRC-16/XMODEM over s.
func crc16(crc uint16, s string) uint16 {
	for i := range len(s) {
		crc ^= uint16(s[i]) << 8
		for range 8 {
			crc = crc<<1 ^ crc>>15*0x1021
		}
	}
	return crc
}
