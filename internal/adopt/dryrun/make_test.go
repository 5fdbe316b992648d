package dryrun

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/multimage-build/multimage/internal/adopt/fact"
	"github.com/multimage-build/multimage/internal/sys/proc"
	"github.com/multimage-build/multimage/internal/test/harness"
)

func newMachine(t *testing.T, files map[string]string) *Machine {
	root := filepath.ToSlash(harness.Must(filepath.EvalSymlinks(t.TempDir())))
	root += "/a project"
	harness.Must(0, os.Mkdir(root, 0o755))
	for name, text := range files {
		harness.Must(0, os.WriteFile(filepath.Join(root, name), []byte(text), 0o755))
	}
	repository := fact.Repository{Top: root, Root: root, TagPrefix: "v"}
	return &Machine{Repository: repository, Unknowns: &fact.Unknowns{}, Host: []string{"PATH=" + os.Getenv("PATH")}}
}

const writesMark = "#!/bin/sh\necho ran > mark\n"

// Each of these makes a file under plain make -n, which shows that the case is a real one.
var effects = map[string]string{
	"shell function":   "X := $(shell ./tool)\n",
	"shell assignment": "X != ./tool\n",
	"plus line":        "all::\n\t+./tool\n",
	"recursive make":   "all::\n\t$(MAKE) -f inner.mk\n",
	"remade include":   "-include made.mk\nmade.mk:\n\t./tool\n",
	"file function":    "$(file >mark,text)\n",
	"called file":      "$(call file,>mark,text)\n",
	"override":         "override SHELL := /bin/sh\nX := $(shell ./tool)\n",
	"target's shell":   "all:: override SHELL = /bin/sh\nall::\n\t+./tool\n",
	"shell's flags":    ".SHELLFLAGS := -c true; ./tool;\nX := $(shell true)\n",
	"included":         "include inner.mk\n",
	"evaluated":        "$(eval override SHELL := /bin/sh)\nX := $(shell ./tool)\n",
	"computed flags":   "S := .SHELL\noverride $(S)FLAGS := -c\nX := $(shell ./tool)\n",
	"one shell":        ".ONESHELL:\nall::\n\t+./tool\n",
	"posix":            ".POSIX:\nall::\n\t+./tool\n",
	"computed name":    "S := SH\noverride $(S)ELL := /bin/sh\nX := $(shell ./tool)\n",
}

func TestMakeRunsAndWritesNothing(t *testing.T) {
	t.Parallel()
	harness.Need(t, "make")
	for name, text := range effects {
		files := map[string]string{
			"Makefile": text + "all::\n\techo reached\n", "tool": writesMark,
			"inner.mk": "override SHELL := /bin/sh\nY := $(shell ./tool)\n",
		}
		m := newMachine(t, files)
		printed := m.Exec(t.Context(), m.NewPlace(fact.Origin{}), "make", "all")
		if entries := harness.Must(os.ReadDir(m.Root)); len(entries) != len(files) || !strings.Contains(printed, "reached") {
			t.Errorf("%s: the folder holds %v, and make printed %q", name, entries, printed)
		}
		if !strings.HasPrefix(m.makeVersion, "GNU Make 3") {
			_ = proc.Command(t.Context(), m.Root, m.Host, "make", "-n", "all").Run()
			if _, err := os.Stat(m.Root + "/mark"); err != nil {
				t.Errorf("%s has no effect under make -n either", name)
			}
		}
	}
}

func TestWhatCannotBeFollowedIsAGap(t *testing.T) {
	t.Parallel()
	harness.Need(t, "make")
	for text, want := range map[string]string{
		"all:\n    spaces\n":                              "Makefile:2",
		"include absent.mk\nall:\n":                       "absent.mk is included",
		"all:\n\t$(MAKE) push\n":                          "no rule for push",
		"all:\n\t$(MAKE)\n":                               "without end",
		"all:\n\twhile true; do :; done; docker push app": "does not come to an end",
		"all:\n\tif then docker push app\n":               "cannot be read",
	} {
		m := newMachine(t, map[string]string{"Makefile": text})
		m.Exec(t.Context(), m.NewPlace(fact.Origin{}), "make")
		if !slices.ContainsFunc(m.Gaps, func(gap fact.Doubt) bool { return strings.Contains(gap.String(), want) }) {
			t.Errorf("%q gives %v, want %q", text, m.Gaps, want)
		}
	}
}

func TestWithoutMakeThereIsAGap(t *testing.T) {
	t.Parallel()
	m := newMachine(t, map[string]string{"Makefile": "all:\n"})
	m.Host = nil
	m.Exec(t.Context(), m.NewPlace(fact.Origin{}), "make")
	if len(m.Gaps) != 1 || !strings.Contains(m.Gaps[0].String(), "needs GNU make") {
		t.Errorf("the gaps are %v", m.Gaps)
	}
}

// The real tools judge what ours print.
func TestFiltersAgreeWithTheRealOnes(t *testing.T) {
	t.Parallel()
	harness.Need(t, "sh", "sed", "awk")
	m := newMachine(t, map[string]string{"version.go": "package v\n\nconst Version = \"1.2.3\"\n"})
	for _, line := range []string{
		`echo v1.2.3 | sed 's/^v//'`, `echo a b | sed -e "s~[^ ]*~app\-&:1~g"`, `sed -n 's/.*"\(.*\)"/\1/p' version.go`,
		`echo refs/tags/v1 | sed -E 's,refs/(heads|tags)/,,; s/v/w/'`, `echo v1.2.3 | cut -d. -f1-2`,
		`echo abcdefgh | cut -c2-4`, `echo Team/App | tr '[:upper:]' '[:lower:]'`, `echo a b | tr ' ' ,`, `echo a:b | awk -F: '{print $2}'`,
		`grep Version version.go | awk '{ print $4 }' | tr -d '"'`, `grep -oE '[0-9.]+' version.go | head -1`,
		`printf 'b\na\nb\n' | sort -u`,
		`basename /a/b.go .go`, `dirname a/b/`, `echo a b | xargs -n 1 echo x`, `tail -n1 version.go`,
		`printf '  a\n* b\n' | grep '*'`, `awk '$1 == "package" {print $2}' version.go`,
		`echo vA | awk '{print substr($0,2), tolower($0)}'`,
	} {
		want := harness.Must(proc.Output(t.Context(), proc.Command(t.Context(), m.Root, m.Host, "sh", "-c", line)))
		if got := m.Line(t.Context(), m.NewPlace(fact.Origin{}), line); strings.TrimSpace(got) != strings.TrimSpace(want) {
			t.Errorf("%s prints %q, want %q", line, got, want)
		}
	}
}
