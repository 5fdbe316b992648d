package adopt

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
	"pgregory.net/rapid"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/test/harness"
)

var update = flag.Bool("update", false, "rewrite the want sections in testdata")

func init() { harness.Seeded() }

const oneProgram = "-- go.mod --\nmodule example.com/app\n-- main.go --\npackage main\n"

// describeImages does the part of Init that describes images, in a new folder
// under dir. It returns the files that were written, then the notes.
func describeImages(dir string, files []txtar.File) (*project, string, error) {
	p := newProject(dir, files)
	result, err := describe(p)
	return p, result, err
}

func newProject(dir string, files []txtar.File) *project {
	p := &project{root: harness.Must(os.MkdirTemp(dir, "")), host: harness.Must(config.LoadHost([]string{"PATH=" + os.Getenv("PATH")}))}
	harness.Must(0, txtar.Write(&txtar.Archive{Files: files}, p.root))
	return p
}

func describe(p *project) (string, error) {
	if err := p.writeImages(context.Background(), harness.Must(p.survey())); err != nil {
		return "", err
	}
	var out strings.Builder
	for _, file := range p.Files {
		fmt.Fprintf(&out, "== %s %s\n", file.Verb, file.Name)
		out.Write(harness.Must(os.ReadFile(p.path(file.Name))))
	}
	return out.String() + "== notes\n" + strings.Join(slices.Concat(p.Notes, p.Diffs, []string{""}), "\n"), nil
}

func withDockerfile(text string) []txtar.File {
	return append(txtar.Parse([]byte(oneProgram)).Files, txtar.File{Name: "Dockerfile", Data: []byte(text)})
}

func load(t *testing.T, p *project, env ...string) (*config.Project, error) {
	return config.Load(t.Context(), harness.Must(config.LoadHost(env)), config.Options{Dir: p.root})
}

// Each archive in testdata is a project, then what init makes of it.
func TestProjects(t *testing.T) {
	t.Parallel()
	for _, name := range harness.Must(filepath.Glob("testdata/*.txtar")) {
		t.Run(filepath.Base(name), func(t *testing.T) { testProject(t, name) })
	}
}

var tagHasCommit = regexp.MustCompile(`(?m)^tag: .*COMMIT`)

func testProject(t *testing.T, name string) {
	t.Parallel()
	archive := harness.Must(txtar.ParseFile(name))
	if slices.ContainsFunc(archive.Files, func(f txtar.File) bool { return f.Name == "Makefile" }) {
		harness.Need(t, "make")
	}
	files, want := archive.Files[:len(archive.Files)-1], &archive.Files[len(archive.Files)-1]
	p, got, err := describeImages(t.TempDir(), files)
	var env []string
	if tagHasCommit.MatchString(got) { // the folder is no repository
		env = []string{"TAG=test"}
	}
	if err == nil {
		_, err = load(t, p, env...)
	}
	if err != nil {
		t.Errorf("%s: %v", name, err)
	} else if *update {
		want.Data = []byte(got)
		harness.Must(0, os.WriteFile(name, txtar.Format(archive), 0o666))
	} else if diff := cmp.Diff(string(want.Data), got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", name, diff)
	}

	if _, onWindows, err := describeImages(t.TempDir(), savedOnWindows(files)); onWindows != got {
		t.Errorf("%s, with CRLF and a byte-order mark: %v\n%s", name, err, cmp.Diff(got, onWindows))
	}
}

// savedOnWindows returns files with CRLF, a byte-order mark, and no end to their last line.
func savedOnWindows(files []txtar.File) []txtar.File {
	saved := slices.Clone(files)
	for i, file := range saved {
		if !strings.HasSuffix(file.Name, "go.mod") && path.Ext(file.Name) != ".go" && path.Base(file.Name) != "image.yaml" {
			saved[i].Data = []byte("\uFEFF" + strings.ReplaceAll(strings.TrimSuffix(string(file.Data), "\n"), "\n", "\r\n"))
		}
	}
	return saved
}

func TestBadDockerfiles(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"# nothing\n":                          "no instructions",
		"ARG A=1\n":                            "there is no FROM",
		"COPY a b\n":                           "Dockerfile:1: no build stage",
		"FROM a\n\nCOPY a\n":                   "Dockerfile:3: COPY requires",
		"FROM a\nENV A=\"open\n":               "Dockerfile:2",
		"FROM a\nRUN <<END\ntrue\n":            "Dockerfile:2: unterminated heredoc",
		strings.Repeat("FROM a\n", 2001):       "limit of 2000 instructions",
		strings.Repeat("# comment\n", 200_000): "Dockerfile",
		"FROM a\nENV A=a\n" + strings.Repeat("ENV A=$A$A\n", 99): "limit of 16 MiB",
	} {
		_, _, err := describeImages(t.TempDir(), withDockerfile(text))
		if err == nil || !strings.Contains(err.Error(), want) || fault.CodeOf(err) != fault.Usage || fault.HintOf(err) == "" {
			t.Errorf("%.40q gives %v, want a usage error with %q and a hint", text, err, want)
		}
	}
}

// Each instruction carries a number of its own, which must show in image.yaml,
// in the base's Dockerfile or in a note.
func TestNoInstructionIsDroppedSilently(t *testing.T) {
	t.Parallel()
	adding := []string{
		"RUN touch /@", "run [\"touch\", \"@\"]", "COPY @ /", "COPY --chown=1 @ /", "COPY --from=example.com/tool /@ /",
		"COPY --from=0 /@ /",
		"COPY app-amd64 /@", "COPY app @ /bin/", "ADD @.tar /", "ADD @ /", "ADD https://example.com/@ /", "COPY <<END /@\ntext\nEND",
		"ENV A@=b", "LABEL @=b", "EXPOSE @", "VOLUME /@", "WORKDIR /@", "ONBUILD RUN @", "HEALTHCHECK CMD @",
	}
	replacing := []string{"USER @", "CMD @", "ENTRYPOINT [\"@\"]", "STOPSIGNAL @", "MAINTAINER @"}
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		forms := rapid.SliceOfN(rapid.SampledFrom(adding), 0, 10).Draw(t, "adding")
		forms = append(forms, rapid.SliceOfDistinct(rapid.SampledFrom(replacing), rapid.ID).Draw(t, "replacing")...)
		text := "FROM example.com/builder\nRUN make\nRUN []\nFROM example.com/base\n"
		for i, form := range rapid.Permutation(forms).Draw(t, "order") {
			text += strings.ReplaceAll(form, "@", fmt.Sprint(7100+i)) + "\n"
		}
		_, got, err := describeImages(dir, withDockerfile(text))
		if err != nil {
			t.Fatal(err)
		}
		for i := range forms {
			if !strings.Contains(got, fmt.Sprint(7100+i)) {
				t.Fatalf("%d is lost from\n%s\nin\n%s", 7100+i, text, got)
			}
		}
	})
}

func TestTextArrivesUnchanged(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	words := rapid.OneOf(rapid.StringMatching(`[ -#%&(-~é世]{0,12}`),
		rapid.SampledFrom([]string{"null", "~", "<<", "1.10", "0755", "no", "$HOME", "a: b # c"}))
	rapid.Check(t, func(r *rapid.T) {
		value := words.Draw(r, "value")
		p, _, err := describeImages(dir, withDockerfile(fmt.Sprintf("FROM scratch\nENV A='%s'\nLABEL a='%[1]s'\nCMD [%[1]q]\n", value)))
		if err != nil {
			r.Fatal(err)
		}
		loaded, err := load(t, p)
		if err != nil {
			r.Fatal(err)
		}
		image := loaded.Images[0]
		target := harness.Must(image.On(image.Arch[0]))
		if got := []string{target.Env[0].Value, target.Labels[0].Value, target.Cmd[0]}; !slices.Equal(got, []string{value, value, value}) {
			r.Fatalf("%q became %q", value, got)
		}
	})
}
