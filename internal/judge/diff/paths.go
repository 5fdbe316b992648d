package diff

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/oci/rootfs"
)

// mounted are the paths that every runtime mounts over or makes. Builders leave them behind.
var mounted = []string{
	"/dev", "/proc", "/sys", "/etc/hostname", "/etc/hosts", "/etc/resolv.conf", "/etc/mtab", "/.dockerenv", "/run/.containerenv",
}

func isMounted(name string) bool {
	return slices.ContainsFunc(mounted, func(top string) bool { return name == top || strings.HasPrefix(name, top+"/") })
}

// A located program is one at a path that the other image lacks.
type located struct {
	path string
	*program
}

// paths compares the file systems.
func (c *comparison) paths(ctx context.Context) error {
	var gone, added []located
	for _, name := range keysOf(c.theirs.entries, c.ours.entries) {
		if isMounted(name) {
			continue
		}
		theirs, ours := c.theirs.entries[name], c.ours.entries[name]
		if theirs.Node != nil && ours.Node != nil && theirs.Kind == ours.Kind {
			if err := c.path(ctx, name, theirs, ours); err != nil {
				return err
			}
			continue
		}
		theirProgram, err := c.theirs.programAt(ctx, theirs)
		if err != nil {
			return err
		}
		ourProgram, err := c.ours.programAt(ctx, ours)
		if err != nil {
			return err
		}
		kind := Paths
		if theirProgram != nil {
			kind = Programs
			gone = append(gone, located{name, theirProgram})
		}
		if ourProgram != nil {
			kind = Programs
			added = append(added, located{name, ourProgram})
		}
		c.differ(kind, name, "", describe(theirs, theirProgram), describe(ours, ourProgram))
	}
	c.moved(gone, added)
	return nil
}

const ownerWrites = 0o200

// path compares two entries of one kind.
func (c *comparison) path(ctx context.Context, name string, theirs, ours rootfs.Entry) error {
	if theirs.Kind == rootfs.Symlink { // a link's own mode and owner do nothing
		c.differ(Paths, name, "link", theirs.Link, ours.Link)
		return nil
	}
	note := c.differ
	if theirs.UID == 0 && ours.UID == 0 && theirs.Mode^ours.Mode == ownerWrites { // root writes without it, and ko leaves it out
		note = c.expect
	}
	note(Paths, name, "mode", fmt.Sprintf("%04o", theirs.Mode), fmt.Sprintf("%04o", ours.Mode))
	c.differ(Paths, name, "owner", fmt.Sprintf("%d:%d", theirs.UID, theirs.GID), fmt.Sprintf("%d:%d", ours.UID, ours.GID))
	c.differ(Paths, name, "capabilities", theirs.Capabilities.String(), ours.Capabilities.String())
	if theirs.Kind != rootfs.Regular || sameOrigin(c.theirs, theirs, c.ours, ours) {
		return nil
	}
	theirContent, err := c.theirs.contentOf(ctx, theirs)
	if err != nil {
		return err
	}
	ourContent, err := c.ours.contentOf(ctx, ours)
	switch {
	case err != nil || theirContent.digest == ourContent.digest:
	case theirContent.program != nil && ourContent.program != nil:
		// Any other version of a program has other bytes.
		c.expect(Programs, name, "content", theirContent.String(), ourContent.String())
		c.programs(name, theirContent.program, ourContent.program)
	default:
		c.differ(Paths, name, "content", theirContent.String(), ourContent.String())
	}
	return err
}

// moved compares the programs that are at other paths: those of one main package, or the only two.
func (c *comparison) moved(gone, added []located) {
	for _, ours := range added {
		at := slices.IndexFunc(gone, func(theirs located) bool { return theirs.Path == ours.Path })
		if len(gone) == 1 && len(added) == 1 {
			at = 0
		}
		if at >= 0 {
			c.programs(ours.path, gone[at].program, ours.program)
		}
	}
}

func (t *tree) programAt(ctx context.Context, e rootfs.Entry) (*program, error) {
	if e.Node == nil || e.Program == nil || e.Program.Script {
		return nil, nil
	}
	found, err := t.contentOf(ctx, e)
	return found.program, err
}

func describe(e rootfs.Entry, p *program) string {
	switch {
	case e.Node == nil:
		return ""
	case p != nil:
		return "Go program " + p.Path
	case e.Kind == rootfs.Directory:
		return "directory"
	case e.Kind == rootfs.Symlink:
		return "link to " + e.Link
	case e.Kind == rootfs.Regular:
		return "file"
	}
	return "device or pipe"
}

// keysOf returns the keys of either map, sorted.
func keysOf[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}
