package rootfs

import (
	"context"
	"path"
	"slices"
	"strings"
)

// FilesCalled returns the programs and libraries in any directory that have the
// given name, or that links of that name lead to. One * in the name matches any text.
func (v *View) FilesCalled(ctx context.Context, pattern string) ([]File, error) {
	var paths []string
	for depth := range v.layers {
		l, err := v.open(ctx, depth)
		if err != nil {
			return nil, err
		}
		paths = append(paths, l.pathsCalled(pattern)...)
	}
	slices.Sort(paths)
	var found []File
	for _, name := range paths {
		file, err := v.Find(ctx, name)
		if err != nil {
			return nil, err
		}
		if file.Is(Regular) && file.Program != nil {
			found = append(found, file)
		}
	}
	return found, nil
}

// pathsCalled looks among the programs and links of a finished layer. They are
// indexed once, however many containers ask.
func (l *Listing) pathsCalled(pattern string) []string {
	l.indexing.Do(func() {
		l.named = map[string][]string{}
		for name, node := range l.Nodes {
			if node.Program != nil || node.Link != "" {
				l.named[path.Base(name)] = append(l.named[path.Base(name)], name)
			}
		}
	})
	prefix, suffix, isPattern := strings.Cut(pattern, "*")
	if !isPattern {
		return l.named[pattern]
	}
	var paths []string
	for name, list := range l.named {
		if strings.HasPrefix(name, prefix) && strings.HasSuffix(name, suffix) {
			paths = append(paths, list...)
		}
	}
	return paths
}
