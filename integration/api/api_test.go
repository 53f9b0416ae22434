// Package api_test keeps the exported API compatible with its record in api.txt.
package api_test

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var record = flag.Bool("record", false, "add the new parts of the API to api.txt")

func TestTheAPIOnlyGrows(t *testing.T) {
	text, err := os.ReadFile("api.txt")
	require.NoError(t, err)
	recorded, present := slices.Collect(strings.Lines(string(text))), describeAll(t)
	for _, line := range recorded {
		if !slices.Contains(present, line) {
			t.Errorf("removed or changed, which breaks users' programs: %s", line)
		}
	}
	if *record && !t.Failed() {
		require.NoError(t, os.WriteFile("api.txt", []byte(strings.Join(present, "")), 0o644))
		return
	}
	for _, line := range present {
		if !slices.Contains(recorded, line) {
			t.Errorf("new; if it is meant to stay for ever, run this test with -record: %s", line)
		}
	}
}

// describeAll returns a sorted line for each thing that a user's program can depend on.
func describeAll(t *testing.T) (lines []string) {
	const module = "github.com/gencache/gencache"
	private := regexp.MustCompile(`/(internal|bench|examples|integration)(/|$)`)
	imports := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(goList(t, "-export", "-f", "{{.Export}}", path))
	})
	for path := range strings.FieldsSeq(goList(t, "work")) {
		if private.MatchString(strings.TrimPrefix(path, module)) {
			continue
		}
		pkg, err := imports.Import(path)
		require.NoError(t, err)
		for _, name := range pkg.Scope().Names() {
			if token.IsExported(name) {
				describe(pkg.Scope().Lookup(name), func(format string, args ...any) {
					lines = append(lines, pkg.Name()+"."+name+fmt.Sprintf(format, args...)+"\n")
				})
			}
		}
	}
	slices.Sort(lines)
	return lines
}

func goList(t *testing.T, args ...string) string {
	out, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	require.NoError(t, err)
	return strings.TrimSpace(string(out))
}

var (
	parameterName = regexp.MustCompile(`(\(chan |, chan )|(\(|, )[a-z_]\w* `) // chan is no name, and stays
	onlyResult    = regexp.MustCompile(`\) \(([^(),]*)\)`)
)

// spell writes a type without the names of parameters and results, on which no program can depend.
func spell(t types.Type) string {
	text := parameterName.ReplaceAllString(types.TypeString(t, (*types.Package).Name), "$1$2")
	return onlyResult.ReplaceAllString(text, ") $1")
}

func describe(o types.Object, say func(string, ...any)) {
	switch o := o.(type) {
	case *types.Const:
		say(" const %s = %s", spell(o.Type()), o.Val().ExactString())
	case *types.Var:
		say(" var %s", spell(o.Type()))
	case *types.Func:
		say(" %s", spell(o.Type()))
	case *types.TypeName:
		t := o.Type()
		if s, ok := t.Underlying().(*types.Struct); ok {
			say(" type %s struct, comparable: %t", spell(t), types.Comparable(t))
			describeFields(s, say)
		} else { // an interface is one line, because another method would break those who implement it
			say(" type %s %s", spell(t), spell(t.Underlying()))
		}
		onValue := types.NewMethodSet(t)
		for m := range types.NewMethodSet(types.NewPointer(t)).Methods() {
			if name := m.Obj().Name(); m.Obj().Exported() {
				say(".%s %s, needs a pointer: %t", name, spell(m.Type()), onValue.Lookup(nil, name) == nil)
			}
		}
	}
}

func describeFields(s *types.Struct, say func(string, ...any)) {
	for f := range s.Fields() {
		if f.Exported() {
			say(".%s field %s", f.Name(), spell(f.Type()))
		}
		if inner, ok := f.Type().Underlying().(*types.Struct); ok && f.Embedded() {
			describeFields(inner, say)
		}
	}
}
