package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/multimage-build/multimage/internal/test/harness"
	"github.com/multimage-build/multimage/project"
)

func TestExcludeIsReadAsAGitignoreInTheFolder(t *testing.T) {
	t.Parallel()
	p, registry := hosted(t, harness.App, `
-- _site/index.html --
-- _site/_draft.html --
-- _site/top.map --
-- _site/js/app.js --
-- _site/js/app.map --
-- _site/js/vendor.map --
`)
	for _, c := range []struct{ item, want string }{
		{`from: _site, exclude: ["_*", "*.map"]`, "index.html js/app.js"},
		{`from: _site, exclude: ["*.map", "*.html", "!js/app.map"]`, "js/app.js js/app.map"},
		{`from: _site, exclude: ["*/*.map", "*.html"]`, "js/app.js top.map"},
		{`from: ./_site/, exclude: [_site/js, "/*.html"]`, "top.map"},
		{`from: "_site/*", exclude: [_site/top.map, "js/*.map", "_*"]`, "app.js index.html"},
		{`from: "_site/*/app.*", exclude: [js/app.map]`, "app.js"},
	} {
		p.Write("images/app/image.yaml", "arch: amd64\nbinaries: [.]\nfiles: [{to: /srv/, "+c.item+"}]")
		p.With("TAG=dev").Multimage("release", "-yes").OK()
		wantEqual(t, c.item, filesBelow(t, registry.Host+"/team/app:dev", "/srv"), strings.Fields(c.want))
	}
}

// Values that a program gives have no line by which to tell them apart.
func TestOneFileInAnImageAndInAnArchive(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, archived)
	harness.Must(0, os.RemoveAll(p.Path("images")))
	const file = "docs/guide/use.md"
	defined := map[string]project.Image{"app": {
		Arch: []string{"amd64"}, Files: []project.File{{From: file, To: "/doc/"}},
		Binaries: []project.Binary{{Main: "."}}, Dist: []string{"darwin/arm64"}, DistArchive: &project.Archive{Files: []string{file}},
	}}
	loaded := harness.Must(project.Load(t.Context(), project.Options{Dir: p.Dir, Env: p.Env, Images: defined}))
	plan := harness.Must(loaded.Plan(t.Context(), project.Select{}))
	wantEqual(t, "members", plan.Images[0].Downloads[0].Members, []string{"app", "docs", "docs/guide", file})
}
