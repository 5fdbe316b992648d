package gocache

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"pgregory.net/rapid"

	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/test/harness"
)

func init() { harness.Seeded() }

// Over any run of builds, the packs hold all that the last one used, whole if
// it must be, and stay within a fixed multiple of it.
func TestPacksAreCompleteAndBounded(t *testing.T) {
	const packages, size = 60, packSize / 16
	since := time.Unix(1000, 0)
	somePackages := rapid.SliceOfN(rapid.IntRange(0, packages-1), 1, packages)
	rapid.Check(t, func(t *rapid.T) {
		var packs []pack
		versions := make([]int, packages)
		for build := range rapid.IntRange(1, 40).Draw(t, "builds") {
			for _, edited := range somePackages.Draw(t, "edited") {
				versions[edited]++
			}
			entries := map[string]entry{}
			for _, p := range packs {
				for _, name := range p.names() {
					entries[name] = entry{name: name, size: size}
				}
			}
			var used []entry
			imported := somePackages.Draw(t, "imported")
			for i, version := range versions {
				e := entry{fmt.Sprint(i, "@", version), size, since.Add(time.Second), !slices.Contains(imported, i)}
				entries[e.name] = e
				used = append(used, e)
			}
			byName := func(a, b entry) int { return strings.Compare(a.name, b.name) }
			keep, add := plan(packs, slices.SortedFunc(maps.Values(entries), byName), since)
			packs = afterSave(packs, keep, add, build)

			whole, hollow := map[string]int{}, map[string]int{}
			for _, p := range packs {
				for _, name := range p.Whole {
					whole[name]++
				}
				for _, name := range p.Hollow {
					hollow[name]++
				}
			}
			for _, e := range used {
				if whole[e.name] > 1 || hollow[e.name] > 1 || whole[e.name] == 0 && (!e.apart || hollow[e.name] == 0) {
					t.Fatalf("build %d: %+v is whole in %d packs, and hollow in %d", build, e, whole[e.name], hollow[e.name])
				}
			}
			if held := len(whole) + len(hollow); held > 2*(maxIdle+1)*packages {
				t.Fatalf("build %d: %d entries in %d packs", build, held, len(packs))
			}
		}
	})
}

// afterSave returns the packs that a plan leaves.
func afterSave(old []pack, keep []v1.Descriptor, add [][]entry, build int) (packs []pack) {
	for _, d := range keep {
		i := slices.IndexFunc(old, func(p pack) bool { return p.Digest == d.Digest })
		packs = append(packs, pack{d, old[i].contents})
	}
	for i, entries := range add {
		p := pack{Descriptor: v1.Descriptor{Digest: oci.DigestOf(fmt.Append(nil, build, i))}}
		for _, e := range entries {
			if e.apart {
				p.Hollow = append(p.Hollow, e.name)
			} else {
				p.Whole = append(p.Whole, e.name)
			}
		}
		packs = append(packs, p)
	}
	return packs
}
