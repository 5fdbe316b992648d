package inputs

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/multimage-build/multimage/internal/build/dockerbase"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/config/git"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/sys/paths"
	"github.com/multimage-build/multimage/internal/test/harness"
)

func init() { harness.Seeded() }

// newTarget returns an arm64 target in a project of the given files. NAME>TARGET is a link.
func newTarget(t testing.TB, files ...string) *config.Target {
	root := harness.Must(filepath.EvalSymlinks(t.TempDir()))
	for _, file := range files {
		name, target, isLink := strings.Cut(file, ">")
		harness.Must(0, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o777))
		if isLink {
			harness.Must(0, os.Symlink(target, filepath.Join(root, name)))
		} else {
			harness.Must(0, os.WriteFile(filepath.Join(root, name), []byte(name), 0o666))
		}
	}
	file := &config.Dockerfile{Path: "Dockerfile", Context: ".", Args: []config.Pair{{Name: "GIVEN", Text: config.Text{Value: "b"}}}}
	return &config.Target{Image: &config.Image{Project: &config.Project{Root: root, Host: &config.Host{Env: os.Environ()}}}, Platform: harness.Must(platform.Parse("arm64")), Base: config.Base{Dockerfile: file}}
}

func write(t *config.Target, name, text string) {
	harness.Must(0, os.WriteFile(t.Project.Abs(name), []byte(text), 0o666))
}

// readContext reads a Dockerfile in a project that has no repository.
func readContext(t *config.Target, dockerfile string) (*dockerbase.Recipe, *pick) {
	write(t, "Dockerfile", dockerfile)
	return harness.Must(newReader(context.Background(), t.Project, git.Head{}, nil)).pickContext(context.Background(), t)
}

func recipeOf(t *config.Target, dockerfile string) *dockerbase.Recipe {
	recipe, picked := readContext(t, dockerfile)
	recipe.Context = harness.Must(picked, picked.problem).sources[0].Members
	return recipe
}

// handedOver lists the files and links that an engine would get.
func handedOver(r *dockerbase.Recipe) string {
	var names []string
	for _, f := range r.Context {
		if !f.Mode.IsDir() {
			names = append(names, f.Name)
		}
	}
	return strings.Join(names, ",")
}

func TestWhatADockerfileReads(t *testing.T) {
	t.Parallel()
	target := newTarget(t, "a", "b", "c d", "bin/amd64", "bin/arm64", "dir/x.sh", "dir/y", "l/dir>../dir", "l/abs>/a", "l/out>../../../b", "l/loop>loop", ".git/HEAD", "_output/made")
	const everything = "Dockerfile,a,b,bin/amd64,bin/arm64,c d,dir/x.sh,dir/y,l/abs,l/dir,l/loop,l/out"
	for steps, want := range map[string]string{
		"RUN cat a":                                           "",
		"copy --chown=1:1 a ./b /to/":                         "a,b",
		`COPY ["c d", "/to"]`:                                 "c d",
		"COPY a \\ \n  # b\n\n  dir/*.sh /to/":                "a,dir/x.sh",
		"ADD https://example.com/a /dir/ /to":                 "dir/x.sh,dir/y",
		"COPY ../../a /":                                      "a",
		"COPY . /":                                            everything,
		"COPY * /":                                            everything,
		"COPY .git/HEAD _output/made /":                       ".git/HEAD,_output/made",
		"COPY l/dir/y l/abs l/out l/loop /":                   "a,b,dir/y,l/abs,l/dir,l/loop,l/out",
		"ARG TARGETARCH\nCOPY bin/$TARGETARCH /":              "bin/arm64",
		"ARG GIVEN=a\nCOPY \"${GIVEN}\" /":                    "b",
		"ENV A=a\nENV A=b B=$A\nCOPY $B /":                    "a",
		"ENV D dir\nFROM first\nCOPY ${D}/y /":                "dir/y",
		"ARG E=\nCOPY ${E:-a} /":                              "a",
		"COPY bin/$FROM_THE_BASE/../x /":                      "bin/amd64,bin/arm64",
		"ARG V=xa\nCOPY ${V#x} /":                             everything,
		"RUN --mount=type=bind,src=dir,target=/m true":        "dir/x.sh,dir/y",
		"RUN --mount=target=/m true":                          everything,
		"RUN --mount=type=cache,target=/m true":               "",
		"RUN <<-'END' cat\nCOPY a /\n\tEND\nCOPY b /":         "b",
		"COPY <<END a /to/\nFROM scratch\nEND":                "a",
		"RUN echo $((1 << 2)) \"<<END\"\nCOPY a /":            "a",
		"COPY a /\nFROM scratch\nCOPY b /":                    "b",
		"COPY a /\nFROM scratch\nCOPY --from=FIRST b /":       "a",
		"COPY a /\nFROM scratch\nRUN --mount=from=0,dst=/m x": "a",
		"ONBUILD COPY a /\nFROM first":                        "a",
	} {
		if got := handedOver(recipeOf(target, "FROM scratch AS first\n"+steps)); got != want {
			t.Errorf("%q reads %q, want %q", steps, got, want)
		}
	}
	if got := handedOver(recipeOf(target, "# escape=`\nFROM scratch\nCOPY a `\n b /")); got != "a,b" {
		t.Errorf("with another escape character it reads %q", got)
	}
}

func TestIgnoreFiles(t *testing.T) {
	t.Parallel()
	target := newTarget(t, "d/keep", "d/skip", "d/e/keep", "top")
	for _, c := range []struct{ name, text, want string }{ // each one hides those before
		{".dockerignore", "\ufeff# all\r\n*\r\n\r\n!d/**/keep\r\n", "d/e/keep,d/keep"},
		{".containerignore", "d/e\n", "d/keep,d/skip,top"},
		{"Dockerfile.dockerignore", "d\n!d/e/keep\n", "d/e/keep,top"},
	} {
		write(target, c.name, c.text)
		if got := handedOver(recipeOf(target, "FROM scratch\nCOPY d top /")); got != c.want {
			t.Errorf("%s leaves %q, want %q", c.name, got, c.want)
		}
	}
}

func TestKeyChangesExactlyWithWhatIsCopied(t *testing.T) {
	t.Parallel()
	files := []string{"a", "ab", "d/a", "d/b", "d/e/a", "de/a"}
	target := newTarget(t, files...)
	rapid.Check(t, func(rt *rapid.T) {
		sources := rapid.SliceOfN(rapid.SampledFrom(append([]string{"d", "d/e", "de"}, files...)), 1, 3).Draw(rt, "sources")
		gap := rapid.SampledFrom([]string{" ", "\t", " \\\n", " \\\r\n# a\r\n\r\n "}).Draw(rt, "gap")
		verb := rapid.SampledFrom([]string{"COPY", "add", "  Copy --link"}).Draw(rt, "verb")
		key := func() string {
			return harness.Must(recipeOf(target, "FROM scratch\n"+verb+gap+strings.Join(sources, gap)+gap+"/to/").Key(t.Context()))
		}
		edited, copied := rapid.SampledFrom(files).Draw(rt, "edited"), false
		for _, source := range sources {
			copied = copied || strings.HasPrefix(edited+"/", source+"/")
		}
		before := key()
		write(target, edited, string(harness.Must(os.ReadFile(target.Project.Abs(edited))))+"+")
		if changed := key() != before; changed != copied {
			rt.Fatalf("the key changed: %v; the file is copied: %v", changed, copied)
		}
	})
}

func TestAnyTextStaysInTheContext(t *testing.T) {
	t.Parallel()
	target := newTarget(t, "in/a", "in/up>..", "in/secret>../secret", "secret")
	target.Base.Dockerfile.Context = "in"
	pieces := []string{"\n", "\nFROM ", "\nCOPY ", "\nRUN ", "\nARG ", "\nENV ", " ", " ", " AS ", "a", "up/", "secret", "../", "/", "*", "[", "]", "\\", "\"", "'", "$", "${", "}", "=", "<<", "#", "--from=", "--mount=", "é"}
	rapid.Check(t, func(rt *rapid.T) {
		text := "FROM a\n" + strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 30).Draw(rt, "text"), "")
		for _, f := range recipeOf(target, text).Context {
			if f.Content != nil && !paths.Within(target.Project.Abs("in"), f.Content.Path) {
				rt.Fatalf("%q reads %s", text, f.Content.Path)
			}
		}
	})
}

func TestWhatGitIgnoresInAContext(t *testing.T) {
	t.Parallel()
	harness.Need(t, "git")
	target := newTarget(t, "web/page", "web/.env", "web/tls.key", "dist/app.js", "dist/.env")
	write(target, ".gitignore", ".env\n*.key\ndist\n")
	for steps, want := range map[string]string{
		"COPY dist /":                     "dist/app.js",
		"COPY dist/*.js /":                "dist/app.js",
		"COPY web /\nCOPY web/tls.key /a": "web/page,web/tls.key",
	} {
		if got := handedOver(recipeOf(target, "FROM scratch\n"+steps)); got != want {
			t.Errorf("%q reads %q, want %q", steps, got, want)
		}
	}
	for _, steps := range []string{"COPY web /", "COPY web/* /", "COPY . /"} {
		if _, picked := readContext(target, "FROM scratch\n"+steps); !strings.Contains(fmt.Sprint(picked.problem), "web/tls.key") {
			t.Errorf("%q gives %v", steps, picked.problem)
		}
	}
	write(target, ".dockerignore", "**/*.key\n")
	if got := handedOver(recipeOf(target, "FROM scratch\nCOPY web /")); got != "web/page" {
		t.Errorf("with .dockerignore it reads %q", got)
	}
}
