package gocache

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/sys/lists"
)

const (
	// packSize is small enough to share the work between CPUs, and large enough
	// to compress well and keep the requests few.
	packSize  = 64 << 20
	smallPack = packSize / 4
	// A pack of which a build uses under half is idle. It stays for this many
	// saves, so that branches which take turns do not evict each other.
	maxIdle = 2
	// Edits add a small pack each. Past this many, the small ones are merged.
	maxSmallPacks = 8

	idleKey = "build.multimage.gocache.idle"
)

// plan returns the packs to keep, and the entries of each new one. Together
// they hold every entry that was used since the given time, and whole unless it may be apart.
func plan(packs []pack, entries []entry, since time.Time) (keep []v1.Descriptor, add [][]entry) {
	sizes, wanted, apart := map[string]int64{}, map[string]bool{}, map[string]bool{}
	for _, e := range entries {
		sizes[e.name] = e.size + 512 // with its header, so that none weighs nothing
		wanted[e.name] = e.used.After(since)
		apart[e.name] = e.apart
	}
	type weighed struct {
		pack
		size, used int64
	}
	var all []weighed
	small := 0
	for _, p := range packs {
		w := weighed{pack: p}
		for _, name := range p.names() {
			w.size += sizes[name]
			if wanted[name] {
				w.used += sizes[name]
			}
		}
		all = append(all, w)
		if w.size < smallPack {
			small++
		}
	}
	for _, w := range all {
		idle, _ := strconv.Atoi(w.Annotations[idleKey])
		w.Annotations = nil
		if 2*w.used < w.size || w.used == 0 {
			w.Annotations = map[string]string{idleKey: strconv.Itoa(idle + 1)}
		} else {
			idle = 0
		}
		if idle >= maxIdle || small >= maxSmallPacks && w.size < smallPack {
			continue
		}
		keep = append(keep, w.Descriptor)
		for _, name := range w.Whole {
			delete(wanted, name)
		}
		for _, name := range w.Hollow {
			if apart[name] {
				delete(wanted, name)
			}
		}
	}

	// What was compiled together tends to go stale together.
	fresh := lists.Filter(entries, func(e entry) bool { return wanted[e.name] })
	slices.SortStableFunc(fresh, func(a, b entry) int { return cmp.Compare(a.used.UnixNano(), b.used.UnixNano()) })
	room := int64(0)
	for _, e := range fresh {
		if room <= 0 {
			add, room = append(add, nil), packSize
		}
		add[len(add)-1] = append(add[len(add)-1], e)
		room -= sizes[e.name]
	}
	return keep, add
}
