package reader

import (
	"cmp"
	"path"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
)

// artifactFolder is where a workflow's disk of artifacts has them, each in a folder of its name.
const artifactFolder = "/artifacts"

const maxArtifactFiles = 5_000

// upload follows actions/upload-artifact, which keeps paths from the deepest folder that holds all that it is given.
func (j *job) upload(in inputs) {
	if len(j.artifacts.Files) > maxArtifactFiles {
		j.Gapf(j.place.At, "the artifacts have more than the limit of %d files; assumed that this one has no part in the image",
			maxArtifactFiles)
		return
	}
	disk := j.place.Disk
	var matches []string
	var top string
	for _, line := range in.lines("path") {
		if strings.HasPrefix(line, "!") {
			continue
		}
		pattern := j.place.Abs(strings.TrimSuffix(strings.TrimSuffix(line, "/**/*"), "/**"))
		folder := pattern
		for strings.Contains(folder, "*") || !disk.IsDir(folder) && folder != "/" {
			folder = path.Dir(folder)
		}
		top = cmp.Or(top, folder)
		for _, holds := dryrun.Below(top, folder); !holds; _, holds = dryrun.Below(top, folder) {
			top = path.Dir(top)
		}
		matches = append(matches, disk.Glob(pattern)...)
	}
	for _, name := range matches {
		rest, _ := dryrun.Below(top, name)
		j.artifacts.Copy(disk, name, path.Join(artifactFolder, cmp.Or(in.text("name"), "artifact"), rest))
	}
}

// download follows actions/download-artifact.
func (j *job) download(in inputs) {
	chosen := j.artifacts.Glob(path.Join(artifactFolder, cmp.Or(in.text("name"), in.text("pattern"), "*")))
	for _, artifact := range chosen {
		to := j.place.Abs(in.text("path"))
		if !in.has("name") && in.text("merge-multiple") != "true" {
			to = path.Join(to, path.Base(artifact))
		}
		j.place.Disk.Copy(j.artifacts, artifact, to)
	}
}
