package rootfs

import (
	"io"
	"path"
	"regexp"
	"strings"
)

// ListsAccounts reports whether a listing keeps the content of a file of that name.
func ListsAccounts(name string) bool {
	return path.Base(name) == "passwd" || path.Base(name) == "group"
}

func (l *Listing) readFile(node *Node, size int64, name string, content io.Reader) (err error) {
	l.start.Reset()
	l.start.Grow(headSize)
	head := l.start.AvailableBuffer()[:min(size, headSize)]
	if _, err := io.ReadFull(content, head); err != nil {
		return err
	}
	l.start.Write(head)
	node.Program, err = sniff(&l.start, content, size)
	listsLibraries := name == "ld.so.cache" || strings.HasPrefix(name, "ld-musl-") && strings.HasSuffix(name, ".path")
	keepsText := (ListsAccounts(name) || listsLibraries) && size <= maxAccounts
	if err != nil || node.Program != nil || !keepsText {
		return err
	}
	_, err = l.start.ReadFrom(content)
	node.Text = l.start.String()
	if listsLibraries {
		node.Text = strings.Join(pathInText.FindAllString(node.Text, -1), "\n")
	}
	return err
}

var pathInText = regexp.MustCompile(`/[!-9;-~]+`)
