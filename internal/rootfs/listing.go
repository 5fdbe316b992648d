// Package rootfs shows an image's layers as the file system that a runtime
// would make of them, without unpacking anything to disk.
package rootfs

import (
	"archive/tar"
	"fmt"
	"io"
	"path"
	"strings"
)

// Limits on one layer. They bound the memory that somebody else's image takes.
const (
	MaxEntries   = 500_000
	maxTextBytes = 64 << 20 // of names, link targets and account files together
	maxPath      = 4096
	maxAccounts  = 1 << 20 // of one passwd or group file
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
	Text    string   `json:"t,omitempty"` // the content of passwd and group
}

// impliedDir is a directory that an archive uses without listing it.
var impliedDir = &Node{Kind: Directory, Mode: 0o755}

// A Listing is what one layer does to the file system. Paths are absolute.
type Listing struct {
	Nodes   map[string]*Node `json:"nodes"`
	Removed map[string]bool  `json:"removed"` // paths hidden in lower layers
	Emptied map[string]bool  `json:"emptied"` // directories whose content is hidden there

	text int
	head []byte
}

// NewListing returns the listing of an empty layer.
func NewListing() *Listing {
	return &Listing{Nodes: map[string]*Node{}, Removed: map[string]bool{}, Emptied: map[string]bool{}}
}

func (l *Listing) entries() int { return len(l.Nodes) + len(l.Removed) + len(l.Emptied) }

// Add notes one entry of a layer's archive. It reads as little of content as
// it needs.
func (l *Listing) Add(h *tar.Header, content io.Reader) error {
	if len(h.Name) > maxPath || len(h.Linkname) > maxPath {
		return fmt.Errorf("a path in the layer is longer than the limit of %d bytes", maxPath)
	}
	name := path.Clean("/" + h.Name)
	if name == "/" || h.Typeflag == tar.TypeXGlobalHeader {
		return nil
	}
	dir, base := l.parent(name), path.Base(name)
	name = path.Join(dir, base)
	l.text += len(name) + len(h.Linkname)
	switch hidden, isWhiteout := strings.CutPrefix(base, ".wh."); {
	case base == ".wh..wh..opq":
		l.Emptied[dir] = true
	case isWhiteout:
		l.Removed[path.Join(dir, hidden)] = true
	default:
		node, err := l.node(h, base, content)
		if err != nil {
			return err
		}
		l.Nodes[name] = node
	}
	if l.entries() > MaxEntries || l.text > maxTextBytes {
		return fmt.Errorf("the layer passes the limit of %d entries or %d MiB of names", MaxEntries, maxTextBytes>>20)
	}
	return nil
}

// parent returns the directory that holds name, through the symlinks that this
// layer has made so far, and notes the directories on the way.
func (l *Listing) parent(name string) string {
	dir := path.Dir(name)
	if node := l.Nodes[dir]; node != nil && node.Kind == Directory {
		return dir
	}
	if resolved, err := resolve(dir, func(p string) (*Node, error) { return l.Nodes[p], nil }); err == nil {
		dir = resolved.Path
	}
	for d := dir; d != "/" && l.Nodes[d] == nil; d = path.Dir(d) {
		l.Nodes[d] = impliedDir
		l.text += len(d)
	}
	return dir
}

func (l *Listing) node(h *tar.Header, base string, content io.Reader) (*Node, error) {
	node := &Node{Kind: Special, Mode: h.Mode & 0o7777, UID: h.Uid, GID: h.Gid}
	switch h.Typeflag {
	case tar.TypeDir:
		node.Kind = Directory
	case tar.TypeSymlink:
		node.Kind, node.Link = Symlink, h.Linkname
	case tar.TypeLink:
		target := path.Clean("/" + h.Linkname)
		if linked := l.Nodes[target]; linked != nil && linked.Kind != Directory {
			return linked, nil
		}
		node.Kind, node.Link = hardLink, target
	case tar.TypeReg, tar.TypeGNUSparse:
		node.Kind = Regular
		if l.head == nil {
			l.head = make([]byte, headSize)
		}
		head := l.head[:min(h.Size, headSize)]
		if _, err := io.ReadFull(content, head); err != nil {
			return nil, err
		}
		var err error
		if node.Program, err = sniff(head, content, h.Size); node.Program != nil {
			l.text += len(node.Program.Interpreter) + len(node.Program.Argument)
		} else if err == nil && (base == "passwd" || base == "group") && h.Size <= maxAccounts {
			var rest []byte
			rest, err = io.ReadAll(content)
			node.Text = string(head) + string(rest)
			l.text += len(node.Text)
		}
		return node, err
	}
	return node, nil
}
