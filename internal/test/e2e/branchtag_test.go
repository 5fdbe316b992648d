package e2e

import (
	"testing"

	"github.com/multimage-build/multimage/internal/test/harness"
)

func TestABranchTagFollowsOnlyTheCommitThatIsCheckedOut(t *testing.T) {
	t.Parallel()
	p, registry := hosted(t, appWith("arch: amd64\nextraTags: ['${BRANCH}', 'sha-${SHORT_COMMIT}']"))
	p.Run("git", "checkout", "-qb", "trunk").OK()
	short := p.Commit()[:7]
	old := p.Multimage("release", "-yes").OK().Digest("/app:1.0.0")
	p.Write("VERSION", "1.1.0\n")
	p.Commit()
	head := p.Multimage("release", "-yes").OK().Digest("/app:1.1.0")

	prod := harness.NewRegistry(t).Host + "/prod"
	p.Multimage("promote", prod, "-yes").OK()
	p.With("TAG=1.0.0").Multimage("promote", prod, "-yes").OK()
	p.With("TAG=1.0.0").Multimage("pushManifest", "-yes").OK()
	for _, place := range []string{registry.Host + "/team", prod} {
		wantHeld(t, place+"/app:trunk", head)
		wantHeld(t, place+"/app:sha-"+short, old)
	}
}
