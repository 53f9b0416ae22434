// Bench measures gencache beside other caches. It prints its tables, and with -write puts them into
// docs/performance.md, which describes the method. Run it from the repository's root:
//
//	go run ./bench -quick
//	go run ./bench -sections speed -rows '^getmulti/100k/plain/1' -caches gencache -rounds 300 -cpuprofile cpu.prof
//	scripts/with-databases go run ./bench -traces FOLDER -write
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime/pprof"
	"time"

	"github.com/gencache/gencache/bench/internal/application"
	"github.com/gencache/gencache/bench/internal/dblog"
	"github.com/gencache/gencache/bench/internal/heap"
	"github.com/gencache/gencache/bench/internal/hitratio"
	"github.com/gencache/gencache/bench/internal/latency"
	"github.com/gencache/gencache/bench/internal/pages"
	"github.com/gencache/gencache/bench/internal/report"
	"github.com/gencache/gencache/bench/internal/run"
	"github.com/gencache/gencache/bench/internal/speed"
)

type section struct {
	name string
	run  func(run.Config) (report.Report, error)
}

var sections = []section{
	{"hit-ratio", hitratio.Run},
	{"speed", speed.Run},
	{"latency", latency.Run},
	{"memory", heap.Run},
	{"pages", pages.Run},
	{"tracker", application.Tracker},
	{"forum", application.Forum},
	{"database-log", dblog.Run},
}

func main() {
	if err := bench(os.Args[1:], os.Stdout, os.Stderr); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func bench(args []string, stdout, stderr io.Writer) error {
	o, err := parse(args, stderr)
	if err != nil {
		return err
	}
	var profile *os.File
	if o.cpuProfile != "" {
		if profile, err = os.Create(o.cpuProfile); err != nil {
			return err
		}
		defer profile.Close()
		defer pprof.StopCPUProfile()
	}
	var errs []error
	measured := false
	o.Ready = func() {
		if !measured && profile != nil {
			errs = append(errs, pprof.StartCPUProfile(profile))
		}
		measured = true
	}
	for _, s := range o.sections {
		if err := o.runSection(s, stdout); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", s.name, err))
		}
	}
	if !measured && len(errs) == 0 {
		return errors.New("nothing was measured: check -rows and -caches")
	}
	return errors.Join(errs...)
}

func (o options) runSection(s section, stdout io.Writer) error {
	start := time.Now()
	r, err := s.run(o.Config)
	if err != nil {
		return err
	}
	if r.Markdown() == "" {
		return nil
	}
	footer := machine(o.Config, time.Since(start))
	fmt.Fprintf(stdout, "\n## %s\n\n%s\n%s\n", s.name, r.Markdown(), footer)
	if !o.write {
		return nil
	}
	return r.Write(o.docs, s.name, footer)
}
