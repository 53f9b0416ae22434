package servers

import (
	"flag"
	"os"
	"strings"
	"testing"
)

// RunWithExamples is m.Run for a package whose examples find a server's address in an environment variable. If the
// server is neither installed nor required, the examples are skipped.
func RunWithExamples(m *testing.M, p Program, variable string) error {
	if p.find() != nil && !required() {
		flag.Parse()
		skip := flag.Lookup("test.skip").Value
		err := skip.Set(strings.TrimSuffix("^Example|"+skip.String(), "|"))
		m.Run()
		return err
	}
	dir, err := os.MkdirTemp("", "gencache")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	s, err := start(p, dir, nil)
	if err != nil {
		return err
	}
	defer s.Kill()
	if err := os.Setenv(variable, s.Addr); err != nil {
		return err
	}
	m.Run() // the test binary exits with its result
	return nil
}
