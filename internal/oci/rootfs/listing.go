// Package rootfs shows an image's layers as the file system that a runtime
// would make of them, without unpacking anything to disk.
package rootfs

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"maps"
	"path"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/oci/capability"
)

// A Kind is a type of file.
type Kind byte

// The kinds of file.
const (
	Directory Kind = iota
	Regular
	Symlink
	Special  // a device or a pipe
	hardLink // to a file in a lower layer
)

// A Node is what is known of one path.
type Node struct {
	Kind    Kind     `json:"k,omitempty"`
	Mode    int64    `json:"m,omitempty"`
	UID     int      `json:"u,omitempty"`
	GID     int      `json:"g,omitempty"`
	Link    string   `json:"l,omitempty"`
	Program *Program `json:"p,omitempty"` // if it begins as one
	Text    string   `json:"t,omitempty"` // the content of passwd and group; the paths in ld.so.cache
	Empty   bool     `json:"e,omitempty"`

	Capabilities capability.OfFile `json:"c,omitzero"`
	// Implied marks a directory that an archive uses without listing it.
	Implied bool `json:"i,omitempty"`
}

var impliedDir = &Node{Kind: Directory, Mode: 0o755, Implied: true}

// A Listing is what one layer does to the file system. Paths are absolute.
type Listing struct {
	Summary
	Nodes map[string]*Node

	effort effort
	start  bytes.Buffer // of the file that is being read

	indexing sync.Once
	named    map[string][]string // the paths of programs and links, by their last part
}

// A Summary is all of a listing but its nodes.
type Summary struct {
	Removed     map[string]bool // paths hidden in lower layers
	Emptied     map[string]bool // directories whose content is hidden there
	LinkedBelow []string        // the targets of hard links that are not in the layer
	Repeated    string          // a path that the archive lists twice, if any
	DiffID      v1.Hash         `json:",omitzero"` // the digest of the archive
	Bulk        Bulk
}

// NewListing returns the listing of an empty layer.
func NewListing() *Listing {
	return &Listing{Nodes: map[string]*Node{}, Summary: Summary{Removed: map[string]bool{}, Emptied: map[string]bool{}}}
}

// Finish ends the adding of entries, which came from the archive with that digest.
func (l *Listing) Finish(diffID v1.Hash) {
	l.DiffID = diffID
	l.start = bytes.Buffer{}
}

// Add notes one entry of a layer's archive. It reads as little of content as
// it needs.
func (l *Listing) Add(h *tar.Header, content io.Reader) error {
	if len(h.Name) > maxPath || len(h.Linkname) > maxPath {
		return fmt.Errorf("a path in the layer is longer than the limit of %d bytes", maxPath)
	}
	// The stated size counts, so a sparse file is as large as it reads.
	if err := l.grow(Bulk{Entries: 1, Content: min(max(h.Size, 0), maxUnpacked+1)}); err != nil {
		return err
	}
	name := path.Clean("/" + h.Name)
	if name == "/" || h.Typeflag == tar.TypeXGlobalHeader {
		return nil
	}
	dir, err := l.makeDir(dirOf(name))
	if err != nil {
		return fmt.Errorf("%.200q cannot be unpacked: %w", h.Name, err)
	}
	if old := l.Nodes[name]; old != nil && !old.Implied {
		l.Repeated = name
	}
	base := path.Base(name)
	name = path.Join(dir, base)
	text := len(name)
	hidden, isWhiteout := strings.CutPrefix(base, ".wh.")
	switch {
	case base == ".wh..wh..opq":
		l.Emptied[dir] = true
	case isWhiteout:
		l.Removed[path.Join(dir, hidden)] = true
	default:
		node, err := l.node(h, base, content)
		if err != nil {
			return err
		}
		if old := l.Nodes[name]; old != nil && old.Kind == Directory && node.Kind != Directory {
			if err := l.dropContent(name); err != nil {
				return err
			}
		}
		l.Nodes[name] = node
		text += node.textSize()
	}
	return l.grow(Bulk{Text: text})
}

func (l *Listing) grow(by Bulk) error {
	l.Bulk.add(by)
	return l.Bulk.check("the layer", 1)
}

func (n *Node) textSize() int {
	size := len(n.Link) + len(n.Text)
	if n.Program != nil {
		size += len(n.Program.Interpreter) + len(n.Program.Argument) + len(n.Program.RunPath)
		for _, name := range n.Program.Libraries {
			size += len(name) + 16 // with what a string takes besides its bytes
		}
	}
	return size
}

// dropContent forgets what a directory holds, when the layer replaces it.
func (l *Listing) dropContent(dir string) error {
	prefix := dir + "/"
	inside := func(name string) bool { return strings.HasPrefix(name, prefix) }
	maps.DeleteFunc(l.Nodes, func(name string, _ *Node) bool { return inside(name) })
	maps.DeleteFunc(l.Removed, func(name string, _ bool) bool { return inside(name) })
	maps.DeleteFunc(l.Emptied, func(name string, _ bool) bool { return name == dir || inside(name) })
	return l.effort.spend(l.Bulk.Entries*stepEffort + l.Bulk.Text)
}

// follow resolves a directory through the symlinks that this layer has made so
// far. A layer is unpacked on its own, so those of lower layers play no part.
func (l *Listing) follow(dir string) (File, error) {
	if node := l.Nodes[dir]; node != nil && node.Kind == Directory {
		return File{dir, node}, nil
	}
	w := walker{effort: &l.effort, lookup: func(p string) (*Node, error) { return l.Nodes[p], nil }}
	return w.walk(root, dir+"/")
}

// makeDir returns the real path of dir, and notes any directories on the way
// that the archive has not listed.
func (l *Listing) makeDir(dir string) (string, error) {
	found, err := l.follow(dir)
	if err != nil || found.Node != nil {
		return found.Path, err
	}
	for d := found.Path; d != "/"; d = dirOf(d) {
		node := l.Nodes[d]
		if node != nil && node.Kind != Directory {
			return "", ErrNotDir
		}
		if node != nil {
			break
		}
		l.Nodes[d] = impliedDir
		l.Bulk.add(Bulk{Entries: 1, Text: len(d)})
	}
	return found.Path, nil
}

func (l *Listing) node(h *tar.Header, base string, content io.Reader) (*Node, error) {
	node := &Node{Kind: Special, Mode: h.Mode & 0o7777, UID: h.Uid, GID: h.Gid}
	node.Capabilities = capability.FromAttribute(h.PAXRecords[capability.PAXRecord])
	switch h.Typeflag {
	case tar.TypeDir:
		node.Kind = Directory
	case tar.TypeSymlink:
		// A copy, or it would keep the whole extended header in memory.
		node.Kind, node.Link = Symlink, strings.Clone(h.Linkname)
	case tar.TypeLink:
		target := path.Clean("/" + h.Linkname)
		dir, err := l.follow(dirOf(target))
		if err != nil {
			return nil, fmt.Errorf("the hard link %.200q cannot be unpacked: %w", h.Name, err)
		}
		target = path.Join(dir.Path, path.Base(target))
		if linked := l.Nodes[target]; linked != nil && linked.Kind != Directory {
			// Runtimes apply the link's own header to the file that both names share.
			// A new owner clears its capabilities.
			if node.Capabilities.Permitted != 0 || node.UID != linked.UID || node.GID != linked.GID {
				linked.Capabilities = node.Capabilities
			}
			linked.Mode, linked.UID, linked.GID = node.Mode, node.UID, node.GID
			return linked, nil
		}
		node.Kind, node.Link = hardLink, target
		l.LinkedBelow = append(l.LinkedBelow, target)
	case tar.TypeReg, tar.TypeGNUSparse:
		node.Kind, node.Empty = Regular, h.Size == 0
		return node, l.readFile(node, h.Size, base, content)
	}
	return node, nil
}
