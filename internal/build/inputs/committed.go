package inputs

import (
	"context"
	"io"

	"github.com/multimage-build/multimage/internal/build/disk"
	"github.com/multimage-build/multimage/internal/build/image"
	"github.com/multimage-build/multimage/internal/config/git"
	"github.com/multimage-build/multimage/internal/store/cache"
	"github.com/multimage-build/multimage/internal/sys/lists"
	"github.com/multimage-build/multimage/internal/sys/parallel"
)

// committed stands in for the files that a clone has converted, such as by
// giving them Windows line endings.
type committed struct {
	cache *cache.Cache
	picks parallel.Memo[*pick, []image.Source]
}

func isConverted(f git.File) bool { return f.Converted && !f.IsLink() }

// store puts the commit's bytes in the cache, and returns where, by each file's path.
func (c *committed) store(ctx context.Context, files []git.File) (map[string]string, error) {
	stored := map[string]string{}
	return stored, git.Committed(ctx, files, func(f git.File, content io.Reader) error {
		blob, err := c.cache.Write(func(w io.Writer) error { return disk.Copy(w, content) })
		stored[f.Path] = c.cache.BlobPath(blob.Digest)
		return err
	})
}

// sources returns what was picked as an image takes it, or why it cannot.
func (c *committed) sources(ctx context.Context, p *pick) ([]image.Source, error) {
	if p.problem != nil {
		return nil, p.problem
	}
	return c.picks.Get(ctx, p, func() ([]image.Source, error) {
		stored, err := c.store(ctx, lists.Filter(p.inputs, isConverted))
		if err != nil || len(stored) == 0 {
			return p.sources, err
		}
		replace := func(f image.File) image.File {
			if f.Content != nil && stored[f.Content.Path] != "" {
				f.Content = &disk.File{Path: stored[f.Content.Path]}
			}
			return f
		}
		return lists.Map(p.sources, func(source image.Source) image.Source {
			return image.Source{File: replace(source.File), Members: lists.Map(source.Members, replace)}
		}), nil
	})
}
