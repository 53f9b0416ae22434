package cachehttp

import (
	"fmt"
	"math"
	"strconv"
	"time"
)

// unknown stands for NaN, such as the hit ratio of no reads.
const unknown = "–"

// formatPercent rounds down, so that 100% means all.
func formatPercent(share float64) string {
	if math.IsNaN(share) {
		return unknown
	}
	return strconv.FormatFloat(math.Floor(share*1000+1e-9)/10, 'f', -1, 64) + "%"
}

func formatSeconds(s float64) string {
	switch {
	case math.IsNaN(s):
		return unknown
	case s < 0:
		return "−" + formatSeconds(-s)
	case s == 0:
		return "0 s"
	case s < 1e-3:
		return formatNumber(s*1e6) + " µs"
	case s < 1:
		return formatNumber(s*1e3) + " ms"
	case s < 120:
		return formatNumber(s) + " s"
	case s < 7200:
		return formatNumber(s/60) + " min"
	}
	return formatNumber(s/3600) + " h"
}

func formatDuration(d time.Duration) string { return formatSeconds(d.Seconds()) }

func formatBytes(n float64) string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for n >= 1024 && len(units) > 1 {
		n, units = n/1024, units[1:]
	}
	return formatNumber(n) + " " + units[0]
}

// formatNumber keeps one decimal below 100, and none above.
func formatNumber(n float64) string {
	if n >= 100 {
		return formatCount(uint64(math.Round(n)))
	}
	return strconv.FormatFloat(math.Round(n*10)/10, 'f', -1, 64)
}

// formatCount puts commas between the thousands.
func formatCount(n uint64) string {
	if n < 1000 {
		return strconv.FormatUint(n, 10)
	}
	return fmt.Sprintf("%s,%03d", formatCount(n/1000), n%1000)
}
