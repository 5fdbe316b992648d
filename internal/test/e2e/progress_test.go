package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/multimage-build/multimage/internal/test/harness"
)

func TestALongCompileCountsItsPackages(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, appWith("arch: amd64"), "-- large.go --\npackage main\n\nimport _ \"fmt\"")
	packages := strings.Fields(p.With("GOARCH=amd64", "CGO_ENABLED=0").Run("go", "list", "-deps").OK().Stdout)
	count := regexp.MustCompile(fmt.Sprintf(`compiling.*\d+ of %d packages`, len(packages)))

	screen, code := onTerminal(t, p.With("GOCACHE="+t.TempDir()), "", "multimage", "build")
	if code != 0 || !count.MatchString(screen) {
		t.Errorf("exit %d, and want %s on the terminal:\n%q", code, count, screen)
	}

	// A log gets a line only when ten seconds have passed without one.
	slow, _ := watchGo(t, p.Clone(), `sleep 10; "$go" "$@"`)
	log := slow.With("GOCACHE=" + t.TempDir()).Multimage("build").OK().Stderr
	if lines := len(count.FindAllString(log, -1)); lines == 0 || lines > len(packages)/4 {
		t.Errorf("want %s now and then in the log:\n%s", count, log)
	}
}
