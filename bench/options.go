package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gencache/gencache/bench/internal/report"
	"github.com/gencache/gencache/bench/internal/run"
)

type options struct {
	run.Config
	sections   []section
	write      bool
	docs       string
	cpuProfile string
}

func parse(args []string, stderr io.Writer) (options, error) {
	var names []string
	for _, s := range sections {
		names = append(names, s.name)
	}
	o := options{Config: run.Config{Shrink: 1, Progress: log.New(stderr, "", 0)}}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(stderr)
	chosen := flags.String("sections", strings.Join(names, ","), "the sections to run")
	rows := flags.String("rows", "", "run only the rows or workloads whose name matches this `regexp`")
	caches := flags.String("caches", "", "run only the contenders whose name matches this `regexp`")
	quick := flags.Bool("quick", false, "use tiny sizes, to see that everything runs")
	flags.IntVar(&o.Rounds, "rounds", 0, "timed rounds per row and contender (default 25)")
	flags.DurationVar(&o.Round, "round", 0, "the length of a timed round (default 10ms)")
	flags.StringVar(&o.Traces, "traces", "", "the `folder` of the real traces")
	flags.BoolVar(&o.write, "write", false, "rewrite the tables and charts of the sections that run")
	flags.StringVar(&o.docs, "docs", "docs", "the `folder` of "+report.Page)
	flags.StringVar(&o.cpuProfile, "cpuprofile", "",
		"write a profile to `file`, from the end of the first row's setup; timed rounds have the label cache")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case o.Rounds < 0 || o.Round < 0:
		return o, errors.New("-rounds and -round cannot be negative")
	case o.write && *rows+*caches != "":
		return o, errors.New("-write replaces whole sections, so it cannot go with -rows or -caches")
	}
	if *quick {
		o.Shrink, o.Rounds, o.Round = 500, cmp.Or(o.Rounds, 2), cmp.Or(o.Round, 50*time.Microsecond)
	}
	o.Rounds, o.Round = cmp.Or(o.Rounds, 25), cmp.Or(o.Round, 10*time.Millisecond)

	for name := range strings.SplitSeq(*chosen, ",") {
		i := slices.Index(names, name)
		if i < 0 {
			return o, fmt.Errorf("unknown section %q: choose from %s", name, strings.Join(names, ", "))
		}
		if o.write {
			if err := report.CheckPage(o.docs, name); err != nil {
				return o, err
			}
		}
		o.sections = append(o.sections, sections[i])
	}
	var rowsErr, cachesErr error
	o.Rows, rowsErr = regexp.Compile(*rows)
	o.Caches, cachesErr = regexp.Compile(*caches)
	return o, errors.Join(rowsErr, cachesErr)
}
