// Package dockerbase has an engine build a base from a Dockerfile, and keeps
// the result by the content of its inputs.
//
// The engine is handed a copy of the files that were hashed, and nothing else.
// So a misread Dockerfile can fail to build, but cannot leave a stale base.
package dockerbase

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/build/image"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/oci"
)

// A Recipe is a Dockerfile as it applies to one target.
type Recipe struct {
	Images  []*From      // that the engine will pull
	Base    *From        // the one that the result is built on, if any
	Sources []string     // the patterns that it reads from its context
	Context []image.File // what those give, each after its folder, once the caller has found it

	target   *config.Target
	lines    []string
	stage    string // the last one to build, as the Dockerfile spells it
	emulated bool   // a RUN step runs on the target's platform
	download bool   // an ADD step fetches a URL
}

// A From is an image that a Dockerfile names.
type From struct {
	Name    string  // as written, with variables replaced
	Ref     oci.Ref // zero if only the engine can find it
	Origin  config.Origin
	Foreign bool    // --platform says that it need not have the target's platform
	Digest  v1.Hash // what Ref holds, once the caller has looked it up
	Plain   bool    // its registry may be reached over plain HTTP
	use     use
}

// IsBase reports whether a FROM line names the image, and not a COPY or a mount.
func (f *From) IsBase() bool { return f.use.verb == "FROM" }

// IsLocal reports whether the image is named as those in buildah's own store are.
func (f *From) IsLocal() bool { return f.Ref.Repo.Host == "localhost" }

// IsLoose reports whether the engine must find the image by its name, and not by a digest.
func (f *From) IsLoose() bool { return f.Digest.Hex == "" || f.IsLocal() }

// Read reads t's Dockerfile. It starts no program and opens no connection.
func Read(t *config.Target) (*Recipe, error) {
	file, at := t.Base.Dockerfile, t.Base.Origin
	info, err := os.Stat(t.Project.Abs(file.Path))
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return nil, at.Errorf("there is no Dockerfile %s", file.Path).Hintf("name the file itself, relative to the project root")
	}
	text, err := t.Project.ReadText(file.Path)
	if err != nil {
		return nil, err
	}
	r := &Recipe{target: t, lines: strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")}
	stages := readStages(r.lines, t)
	if len(stages.list) == 0 {
		return nil, at.Errorf("%s has no FROM line", file.Path).Hintf("begin it with FROM and an image, or FROM scratch")
	}
	last := stages.list[len(stages.list)-1]
	if file.Target != "" {
		last = stages.named[strings.ToLower(file.Target)]
		if last == nil || !strings.EqualFold(last.name, file.Target) {
			return nil, t.Base.Keys.Target.Errorf("%s has no stage %q", file.Path, file.Target).
				Hintf("name one that follows AS in a FROM line")
		}
	}
	r.stage = last.name
	root := last
	for root.parent != nil {
		root = root.parent
	}
	for _, st := range stages.needed(last) {
		for _, source := range st.sources {
			r.Sources = append(r.Sources, knownPart(source))
		}
		r.emulated = r.emulated || st.runs && !st.foreign
		r.download = r.download || st.download
		for _, u := range st.uses {
			if stages.stageOf(u) != nil {
				continue
			}
			r.Images = append(r.Images, newFrom(file.Path, u))
			if st == root && u.verb == "FROM" {
				r.Base = r.Images[len(r.Images)-1]
			}
		}
	}
	return r, nil
}

func newFrom(file string, u use) *From {
	from := &From{Name: u.name, Origin: config.Origin{File: file, Line: u.first + 1}, Foreign: u.foreign, use: u}
	if ref, err := oci.ParseRef(u.name); err == nil && !strings.Contains(u.name, unknown) {
		from.Ref = ref
	}
	return from
}

// Key names everything that the base depends on. It reads the files that the
// Dockerfile can, so call it once Images have their digests.
func (r *Recipe) Key(ctx context.Context) (string, error) {
	files, err := image.DigestOf(ctx, r.Context)
	if err != nil {
		return "", err
	}
	file := r.target.Base.Dockerfile
	key := fmt.Sprintf("dockerfile base 1\nplatform %s\ndockerfile %s\nstage %q\nargs %q\nfiles %s\n", r.target.Platform,
		oci.DigestOf([]byte(strings.Join(r.lines, "\n"))), strings.ToLower(file.Target), config.Strings(file.Args), files)
	for _, from := range r.Images {
		key += fmt.Sprintf("image %q %s\n", from.Name, from.Digest.Hex)
	}
	return key, nil
}

// pinned returns the Dockerfile with each image named by its digest, so that
// the engine builds on what the key says. Lines keep their numbers.
func (r *Recipe) pinned() string {
	lines := slices.Clone(r.lines)
	for _, from := range r.Images {
		if from.IsLoose() {
			continue
		}
		ref := oci.Ref{Repo: from.Ref.Repo, Digest: from.Digest}
		if ref.Repo.Dir != "" { // buildah takes no digest here, and runs in another folder
			ref = oci.Location{Dir: r.target.Project.Abs(ref.Repo.Dir)}.Tag(from.Ref.Tag)
		}
		before := `(?i:from=)`
		if from.IsBase() {
			before = `^|\s`
		}
		word := regexp.MustCompile(`(?:` + before + `)(` + regexp.QuoteMeta(from.use.written) + `)(?:[\s,"'\\]|$)`)
		for i := from.use.first; i <= from.use.last; i++ {
			if at := word.FindStringSubmatchIndex(lines[i]); at != nil && !isBlank(lines[i]) {
				lines[i] = lines[i][:at[2]] + ref.String() + lines[i][at[3]:]
				break
			}
		}
	}
	return strings.Join(lines, "\n")
}

// Pinned reports whether the engine gets every image by digest. Buildah keeps one image
// under a tag, so builds that go by tags must not overlap.
func (r *Recipe) Pinned() bool { return !slices.ContainsFunc(r.Images, (*From).IsLoose) }
