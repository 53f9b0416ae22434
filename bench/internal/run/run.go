// Package run holds the settings that all sections share.
package run

import (
	"log"
	"regexp"
	"time"
)

// Config says what to measure, and for how long.
type Config struct {
	Rows   *regexp.Regexp // names of the rows to run
	Caches *regexp.Regexp // names of the contenders to run
	Shrink int            // divides every size; 1 in a full run
	Rounds int            // per contender, in a timed row
	Round  time.Duration  // the length of each
	Traces string         // the folder of the real traces, or ""

	Progress *log.Logger
	Ready    func() // called when a row has been set up, and is about to be measured
}

// Scaled returns the size that stands for n in this run.
func (c Config) Scaled(n int) int { return max(n/c.Shrink, 1) }
