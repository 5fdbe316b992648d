package gocache

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"pgregory.net/rapid"

	"github.com/multimage-build/multimage/internal/test/harness"
)

// compiled returns a package as this Go's compiler leaves it in the cache.
func compiled(importPath string) []byte {
	file := harness.Must(exec.Command("go", "list", "-export", "-f={{.Export}}", importPath).Output())
	return harness.Must(os.ReadFile(strings.TrimSpace(string(file))))
}

// A release of Go that changes either format fails this, and nothing else.
func TestTheTablesOfACompiledPackageAreFound(t *testing.T) {
	archive, z := compiled("net/http"), harness.Must(zstd.NewWriter(nil))
	if found := len(tablesOf(archive)); found != 5 {
		t.Errorf("%d tables were found", found)
	}
	before := len(z.EncodeAll(archive, nil))
	subtract(tablesOf(archive))
	if after := len(z.EncodeAll(archive, nil)); after > before*9/10 {
		t.Errorf("it packs to %d bytes, and to %d as it was", after, before)
	}
}

func TestAddUndoesSubtractWhateverTheInput(t *testing.T) {
	whole := compiled("cmp")
	headers := []int{0, bytes.Index(whole, []byte("$$B")), bytes.Index(whole, []byte("_go_.o")), bytes.Index(whole, []byte("go120ld"))}
	rapid.Check(t, func(t *rapid.T) {
		archive := bytes.Clone(whole)
		for range rapid.IntRange(0, 8).Draw(t, "changes") {
			at := rapid.SampledFrom(headers).Draw(t, "header") + rapid.IntRange(0, 100).Draw(t, "offset")
			archive[at] = rapid.Byte().Draw(t, "byte")
		}
		archive = archive[:len(archive)-rapid.IntRange(0, len(archive)).Draw(t, "cut")]
		for _, find := range []func([]byte) []table{tablesOf, exportTables, objectTables} {
			got := bytes.Clone(archive)
			subtract(find(got))
			add(find(got))
			if !bytes.Equal(got, archive) {
				t.Fatal("it came back changed")
			}
		}
	})
}
