package databases

import (
	"os/exec"
	"testing"
)

// Run runs one of the databases' own programs, such as pg_dump, and returns what it prints. An error fails the test.
func Run(t testing.TB, program string, args ...string) string {
	t.Helper()
	return output(t, exec.Command(find(t, program), args...))
}
