package kube

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci"
)

// Load reads a file, a folder, or with the path "-" stdin. A relative path starts
// from dir, and mentions name their files as path does.
func Load(ctx context.Context, dir, path string, stdin io.Reader) (*Inventory, error) {
	inv := &Inventory{}
	unreadable, err := load(ctx, dir, path, stdin, inv.Read)
	if err != nil {
		return nil, err
	}
	inv.Unreadable = unreadable
	// A failed helm template leaves an empty pipe, which must not pass.
	if inv.Objects == 0 && len(unreadable) == 0 {
		return nil, NoObject(path)
	}
	return inv, nil
}

// NoObject is the error for a path that holds no manifest.
func NoObject(path string) error {
	if path == "-" {
		path = stdinName
	}
	return fault.Usage.Errorf("%s holds no Kubernetes object", path).
		Hintf("give manifests, each with a kind; in a folder their names end in .yaml, .yml or .json")
}

// A File is a file of manifests, byte for byte.
type File struct {
	Name string
	Data []byte
}

// LoadFiles returns the files that Load would read. It fails if it cannot read one.
func LoadFiles(ctx context.Context, dir, path string, stdin io.Reader) ([]File, error) {
	var files []File
	size := 0
	unreadable, err := load(ctx, dir, path, stdin, func(file File) error {
		size += len(file.Data)
		if size > maxFileSize {
			return errTooLarge
		}
		files = append(files, file)
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case len(unreadable) > 0:
		return nil, fault.Usage.Errorf("%s", unreadable[0].Reason).Hintf("%s", unreadable[0].Hint)
	}
	return files, nil
}

var errTooLarge = fault.Usage.Errorf("the files together are larger than the limit of %d MiB", maxFileSize>>20).Hintf(HintSmaller)

const stdinName = "stdin"

// load calls visit with each file, and returns those of a folder for which that failed.
func load(ctx context.Context, dir, path string, stdin io.Reader, visit func(File) error) ([]Unreadable, error) {
	l := &loader{visit: visit, dir: dir, seen: map[string]bool{}}
	done := make(chan error, 1)
	go func() { done <- l.load(ctx, path, stdin) }() // reading a pipe cannot be interrupted
	select {
	case err := <-done:
		return l.unreadable, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

type loader struct {
	visit      func(File) error
	unreadable []Unreadable
	dir        string
	seen       map[string]bool // folders, by their real paths
}

// onDisk does not clean the path, since dir may be reached through a link.
func (l *loader) onDisk(path string) string {
	if filepath.IsAbs(path) || path == "" {
		return path
	}
	return l.dir + string(filepath.Separator) + path
}

func (l *loader) load(ctx context.Context, path string, stdin io.Reader) error {
	switch {
	case path == "-" && stdin == nil:
		return fault.Usage.Errorf("there is no standard input to read").Hintf("set Options.Stdin, or name a file")
	case path == "-":
		return l.read(stdinName, stdin)
	case isFolder(l.onDisk(path)):
		return l.readFolder(ctx, path)
	}
	return l.readFile(path)
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (l *loader) readFile(path string) error {
	f, err := os.Open(l.onDisk(path))
	if err != nil {
		return fault.Usage.Errorf("%w", err).Hintf("name a file or a folder that you may read, or - for standard input")
	}
	defer f.Close()
	return l.read(path, f)
}

func (l *loader) read(name string, r io.Reader) error {
	data, err := oci.ReadAtMost(r, maxFileSize, "the input")
	if err != nil {
		return fault.Usage.Errorf("%s: %w", name, err).Hintf(HintSmaller)
	}
	return l.visit(File{Name: name, Data: data})
}

var extensions = []string{".yaml", ".yml", ".json"}

// readFolder goes on past a file that it cannot read. It follows links, and
// reads no folder twice.
func (l *loader) readFolder(ctx context.Context, folder string) error {
	target, err := filepath.EvalSymlinks(l.onDisk(folder))
	if err != nil || l.seen[target] {
		return err
	}
	l.seen[target] = true
	entries, err := os.ReadDir(target)
	if err != nil {
		return fault.Usage.Errorf("%w", err).Hintf("name a folder that you may read")
	}
	for _, entry := range entries {
		// Pipelines as Code keeps its manifests in .tekton.
		if strings.HasPrefix(entry.Name(), ".") && entry.Name() != ".tekton" {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		err := l.readEntry(ctx, path)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, errTooMany) || errors.Is(err, errTooLarge):
			return err
		case err != nil:
			l.unreadable = append(l.unreadable, Unreadable{path, err.Error(), fault.HintOf(err)})
		}
	}
	return nil
}

func (l *loader) readEntry(ctx context.Context, path string) error {
	info, err := os.Stat(l.onDisk(path))
	if err == nil && info.IsDir() {
		return l.readFolder(ctx, path)
	}
	if slices.Contains(extensions, strings.ToLower(filepath.Ext(path))) && (err != nil || info.Mode().IsRegular()) {
		return l.readFile(path)
	}
	return nil
}
