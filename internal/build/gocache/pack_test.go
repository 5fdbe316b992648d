package gocache

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/test/harness"
)

func TestAPackHoldsOnlyCacheEntries(t *testing.T) {
	good := harness.File{Name: strings.Repeat("a", 64) + "-a", Content: "x"}
	for _, bad := range []harness.File{{Name: "../outside", Content: "x"}, {Name: strings.Repeat("b", 64) + "-d", Symlink: "/"}} {
		dir := t.TempDir()
		data := harness.Must(zstd.NewWriter(nil)).EncodeAll(harness.Tar(good, bad), nil)
		_, err := unpackEntries(t.Context(), oci.NewBlob(packType, data), dir)
		if left := harness.Must(os.ReadDir(dir)); err == nil || len(left) != 0 {
			t.Errorf("%s: error %v, and left %v", bad.Name, err, left)
		}
	}
}

func TestADamagedOutputIsNotPacked(t *testing.T) {
	dir := t.TempDir()
	e := entry{name: oci.DigestOf([]byte("right")).Hex + "-d"}
	harness.Must(0, os.Mkdir(filepath.Dir(e.path(dir)), 0o777))
	harness.Must(0, os.WriteFile(e.path(dir), []byte("wrong"), 0o666))
	if _, err := packEntries(t.Context(), dir, t.TempDir(), list(dir)); err == nil || len(list(dir)) != 0 {
		t.Errorf("error %v, and the cache still has %v", err, list(dir))
	}
}
