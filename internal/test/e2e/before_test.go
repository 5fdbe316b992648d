package e2e

import (
	"testing"

	"github.com/multimage-build/multimage/internal/test/harness"
)

func TestBeforeShowsNoVariablesValue(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, appWith(`before: [[sh, -c, "test $0 = s3cret$1", "${env.TOKEN}"]]`))
	p.With("TOKEN=s3cret").Multimage("buildArch", "amd64").OK().Says("before: sh -c", "${env.TOKEN}")
	p.With("TOKEN=0ther").Multimage("buildArch", "amd64").Exits(1).Says("exit status 1").Omits("0ther")
}
