package gocache

import (
	"bytes"
	"errors"
	"os"
	"testing"

	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/test/harness"
)

func TestAnEntryComesBackHollowAndThenWhole(t *testing.T) {
	for _, importPath := range []string{"cmp", "net/http", "internal/cpu"} { // the last has assembly
		from, to, archive := t.TempDir(), t.TempDir(), compiled(importPath)
		e := entry{name: oci.DigestOf(archive).Hex + "-d", size: int64(len(archive)), apart: true}
		harness.Must(0, errors.Join(makeFolders(from), makeFolders(to)))
		harness.Must(0, os.WriteFile(e.path(from), archive, 0o666))
		p := harness.Must(packEntries(t.Context(), from, t.TempDir(), []entry{e}))

		harness.Must(unpackEntries(t.Context(), p.entries, to))
		start, end, _ := exportRange(archive)
		want := bytes.Clone(archive)
		clear(want[start:end])
		if got := harness.Must(os.ReadFile(e.path(to))); !bytes.Equal(got, want) || !isHollow(e.path(to)) {
			t.Errorf("%s is not as it was with zeros for its export data", importPath)
		}

		harness.Must(0, unpackExports(t.Context(), p.exports, to, map[string]entry{e.name: list(to)[0]}))
		harness.Must(unpackEntries(t.Context(), p.entries, to)) // as another run might
		if got := harness.Must(os.ReadFile(e.path(to))); !bytes.Equal(got, archive) || isHollow(e.path(to)) {
			t.Errorf("%s did not end as it was", importPath)
		}
	}
}
