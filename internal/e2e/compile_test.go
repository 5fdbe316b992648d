package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/multimage-build/multimage/internal/harness"
)

// watchGo puts a go command on PATH that notes when each build starts and
// ends. Given a body, it runs that in place of the build.
func watchGo(t *testing.T, p *harness.Project, body string) (_ *harness.Project, log func() []string) {
	t.Helper()
	real := harness.Must(exec.LookPath("go"))
	if body == "" {
		body = real + ` "$@"`
	}
	p.Write("../watch/go", `#!/bin/sh
[ "$1" = build ] || exec `+real+` "$@"
echo "start $GOARCH" >>`+p.Path("../builds")+"\n"+body+"\nstatus=$?\necho end >>"+p.Path("../builds")+"\nexit $status\n")
	path := p.Run("sh", "-c", "printf %s \"$PATH\"").Stdout
	return p.With("PATH=" + p.Path("../watch") + ":" + path), func() []string { return strings.Split(strings.TrimSpace(p.Read("../builds")), "\n") }
}

func TestOneGoBuildServesAllBinariesOfAModule(t *testing.T) {
	t.Parallel()
	const program = "package main\n\nfunc main() {}\n"
	p, log := watchGo(t, harness.NewProject(t, "-- go.mod --\nmodule m\n-- cmd/a/a.go --\n"+program+"-- cmd/b/b.go --\n"+program+"-- cmd/c/c.go --\n"+program), "")
	p.Multimage("build").OK().Says("_output/a/a-amd64", "_output/c/c-arm64")
	if lines := log(); len(lines) != 4 {
		t.Errorf("want one build for each of two architectures, got %q", lines)
	}
}

func TestCompilationsAreBounded(t *testing.T) {
	t.Parallel()
	const thirteen = "ALL_ARCH=amd64 arm64 arm armv6 386 loong64 mips mipsle mips64 mips64le ppc64le riscv64 s390x"
	for setting, limit := range map[string]int{"GOMAXPROCS=2": 2, "JOBS=1": 1} {
		// The fourth word is the directory after -o.
		p, log := watchGo(t, harness.NewProject(t, harness.App), `sleep 0.1; touch "$4/app"`)
		p.With(thirteen, setting).Multimage("build").OK()
		running, most, lines := 0, 0, log()
		for _, line := range lines {
			if running--; line != "end" {
				running += 2
			}
			most = max(most, running)
		}
		if len(lines) != 26 || most > limit {
			t.Errorf("%s: %d builds, %d at once", setting, len(lines)/2, most)
		}
	}
}
