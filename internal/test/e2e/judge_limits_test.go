package e2e

import (
	"archive/tar"
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/zstd"

	"github.com/multimage-build/multimage/internal/test/harness"
)

// underCaps runs multimage with 20 seconds of processor time and 1 GiB of memory.
func underCaps(p *harness.Project, line string) harness.Result {
	return p.Run("sh", "-c", "ulimit -t 20 && ulimit -d 1048576 && exec multimage "+line)
}

// packedLayer returns a zstd layer of the first entries, and then of one entry
// many times over. That is packed once, so it costs the test next to nothing.
func packedLayer(times int, repeated harness.File, first ...harness.File) v1.Layer {
	encoder := harness.Must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1)))
	pack := func(n int, files ...harness.File) []byte {
		archive := harness.Tar(files...)
		return encoder.EncodeAll(bytes.Repeat(archive[:len(archive)-1024], n), nil)
	}
	return static.NewLayer(append(pack(1, first...), bytes.Repeat(pack(1000, repeated), times/1000)...), types.OCILayerZStd)
}

func TestInspectRefusesLayersPastTheLimits(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t)
	var huge bytes.Buffer
	harness.Must(0, tar.NewWriter(&huge).WriteHeader(&tar.Header{Name: "app", Size: 1 << 40}))
	passwd := harness.File{Name: "passwd", Content: strings.Repeat("x", 1<<20)}
	maze := harness.File{Name: "l", Symlink: strings.Repeat("./", 2000)}
	for i, c := range []struct {
		layer v1.Layer
		says  string
	}{
		{static.NewLayer(huge.Bytes(), types.OCIUncompressedLayer), "more than the limit of 32 GiB"},
		{static.NewLayer([]byte("\x28\xb5\x2f\xfd\x00\xa0\x01\x00\x00"), types.OCILayerZStd), "zstd window is larger than the limit of 128 MiB"},
		{packedLayer(10_000_000, harness.File{Name: "a"}), "limit of 500000 entries"},
		{packedLayer(400_000, harness.File{Name: "a", HardLink: "passwd"}, passwd), "limit of 64 MiB of names"},
		{packedLayer(400_000, harness.File{Name: strings.Repeat("l/", 39) + "a"}, maze), "limit of steps"},
		{harness.Layer(harness.File{Name: strings.Repeat("a", 5000)}), "limit of 4096 bytes"},
	} {
		underCaps(p, "inspect "+inLayout(p, fmt.Sprint(i), asOCI(harness.Image("linux/arm64", startsApp, c.layer)))).Exits(1).Says("unknown: ", c.says)
	}
	search := v1.Config{Cmd: []string{"app"}, Env: []string{"PATH=" + strings.Repeat("/l/l/l/l:", 500_000)}}
	underCaps(p, "inspect "+inLayout(p, "path", harness.Image("linux/arm64", search, harness.Layer(maze)))).Exits(1).Says("limit of steps")
}

func TestInspectCountsTheHolesOfSparseFiles(t *testing.T) {
	t.Parallel()
	harness.Need(t, "tar")
	p := harness.NewProject(t)
	p.Write("hole", "x")
	harness.Must(0, os.Truncate(p.Path("hole"), 33<<30))
	archive := p.Run("tar", "-cf", "-", "--sparse", "hole").OK().Stdout
	ref := inLayout(p, "sparse", asOCI(harness.Image("linux/arm64", startsApp, static.NewLayer([]byte(archive), types.OCIUncompressedLayer))))
	underCaps(p, "inspect "+ref).Exits(1).Says("limit of 32 GiB")
}

func TestAuditRefusesInputPastTheLimits(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t)
	laughs, images := "kind: Pod\na0: &a0 {x: x, y: y}\n", "kind: Pod\ncontainers:\n"
	for i := range 60 {
		laughs += fmt.Sprintf("a%d: &a%[1]d {<<: [*a%d, *a%[2]d]}\n", i+1, i)
	}
	for i := range 5001 {
		images += fmt.Sprintf("- image: oci:%d\n", i)
	}
	for _, c := range [][2]string{
		{laughs, "aliases expand to more than the limit"},
		{"kind: Pod\na: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 9999) + "]", "aliases expand to more than the limit"},
		{strings.Repeat("[", 900_000), "limit of 200 deep"},
		{strings.Repeat("- ", 500) + "x", "limit of 200 deep"},
		{"{" + strings.Repeat("a,", 5_000_000) + "}", "limit of 1000000 values"},
		{"{" + strings.Repeat("a,", 999_999) + "}", "no Kubernetes object"}, // just within it
		{strings.Repeat("k: #c\n #d\n - a\n#e\n\n", 400_000), "limit of 1000000 values"},
		{"%TAG !a! " + strings.Repeat("x", 1<<20) + "\n---\n" + strings.Repeat("- !a!b c\n", 100_000), "%TAG directive"},
		{"kind: Pod\nc: &c {image: 'oci:a'}\ncontainers: [" + strings.Repeat("*c,", 100_001) + "]", "limit of 100000 containers"},
		{"kind: Pod\nc: &c {image: 'oci:a', args: [" + strings.Repeat("x", 1<<20) + "]}\ncontainers: [" + strings.Repeat("*c,", 100) + "]", "64 MiB of their commands"},
		{images, "limit of 5000 distinct images"},
	} {
		p.Write("in.yaml", c[0])
		underCaps(p, "audit in.yaml").Exits(2).Says(c[1])
	}
	underCaps(p, "audit - < /dev/zero").Exits(2).Says("limit of 64 MiB")
}
