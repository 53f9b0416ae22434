package workload

import (
	"bytes"
	"compress/gzip"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func counts(reads []Read) map[uint32]float64 {
	n := map[uint32]float64{}
	for _, r := range reads {
		n[r.ID]++
	}
	return n
}

func TestEqualArgumentsGiveEqualReads(t *testing.T) {
	generate := func() []Read { return Generate(Mix(Popular(100), Recent(8, 10)), 1000, 0.2) }
	assert.Len(t, generate(), 1000)
	assert.Equal(t, generate(), generate())
}

func TestPopularityFallsWithRank(t *testing.T) {
	n := counts(Generate(Popular(50), 200_000, 0))
	assert.Len(t, n, 50)
	for _, rank := range []uint32{2, 10, 50} {
		assert.InEpsilon(t, math.Pow(float64(rank), 0.99), n[0]/n[rank-1], 0.08, "rank %d", rank)
	}
}

func TestTouchesAreAShareOfAllOperations(t *testing.T) {
	const reads = 80_000
	latest, touches := map[uint32]uint32{}, 0.0
	for _, r := range Generate(Popular(10), reads, 0.2) {
		require.GreaterOrEqual(t, r.Version, latest[r.ID], "a version went back")
		touches += float64(r.Version - latest[r.ID])
		latest[r.ID] = r.Version
	}
	assert.InDelta(t, 0.2, touches/(touches+reads), 0.005)
}

func TestRecentReadsFollowTheNewestRecord(t *testing.T) {
	reads := Generate(Recent(8, 200), 80_000, 0)
	start, ages := Generate(Recent(8, 0), 1, 0)[0].ID, 0.0
	for i, r := range reads {
		newest := start + uint32(i/8)
		require.LessOrEqual(t, r.ID, newest)
		ages += float64(newest - r.ID)
	}
	assert.InEpsilon(t, 200, ages/float64(len(reads)), 0.02)
}

func TestMixDrawsFromBothAlike(t *testing.T) {
	assert.InEpsilon(t, 10_000, counts(Generate(Mix(Popular(1), Recent(8, 100)), 20_000, 0))[0], 0.03)
}

func TestScannedRecordsAreReadOnce(t *testing.T) {
	reads := Generate(Scan(Popular(1), 100, 20), 1000, 0)
	n := counts(reads)
	for i, r := range reads {
		require.Equal(t, i%100 < 20, n[r.ID] == 1, "read %d", i)
	}
}

func TestAShiftLeavesEveryOldRecordBehind(t *testing.T) {
	reads := Generate(Shift(5, 500), 1000, 0)
	assert.Len(t, counts(reads[:500]), 5)
	assert.Len(t, counts(reads[500:]), 5)
	assert.Len(t, counts(reads), 10)
}

func TestALoopRepeats(t *testing.T) {
	assert.Equal(t, []Read{{ID: 0}, {ID: 1}, {ID: 2}, {ID: 0}}, Generate(Loop(3), 4, 0))
}

func TestReadTrace(t *testing.T) {
	zipped := func(text string) []byte {
		var b bytes.Buffer
		w := gzip.NewWriter(&b)
		_, err := w.Write([]byte(text))
		require.NoError(t, err)
		require.NoError(t, w.Close())
		return b.Bytes()
	}
	read := func(content []byte) ([]Read, error) {
		path := filepath.Join(t.TempDir(), "trace")
		require.NoError(t, os.WriteFile(path, content, 0o600))
		return ReadTrace(path)
	}
	good := zipped("7\n4026531841\n7\n")
	reads, err := read(good)
	require.NoError(t, err)
	assert.Equal(t, []Read{{ID: 7}, {ID: 4026531841}, {ID: 7}}, reads)

	for want, content := range map[string][]byte{
		"trace:2":        zipped("7\nseven\n"),
		"out of range":   zipped("4294967296\n"),
		"no reads":       zipped(""),
		"invalid header": []byte("not a gzipped file"),
		"unexpected EOF": good[:len(good)-4],
	} {
		_, err := read(content)
		assert.ErrorContains(t, err, want)
	}
}
