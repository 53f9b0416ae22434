package sqllog_test

import (
	"slices"
	"testing"
	"time"
)

// medianTimes runs the operations in turns, so that noise hits them alike, and returns each one's median in µs.
func medianTimes(b *testing.B, operations ...func()) (medians []float64) {
	samples := make([][]time.Duration, len(operations))
	for b.Loop() {
		for i, operation := range operations {
			began := time.Now()
			operation()
			samples[i] = append(samples[i], time.Since(began))
		}
	}
	for _, times := range samples {
		slices.Sort(times)
		medians = append(medians, float64(times[len(times)/2])/float64(time.Microsecond))
	}
	b.ReportMetric(0, "ns/op")
	return medians
}
