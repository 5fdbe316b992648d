package inputs

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/multimage-build/multimage/internal/build/image"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

// ArchiveFiles returns what the files of distArchive give, by their paths from the project's root.
func (in *Inputs) ArchiveFiles(ctx context.Context, t *config.Target, items []config.Copy) ([]image.Tree, error) {
	var trees []image.Tree
	for _, item := range items {
		sources, err := in.committed.sources(ctx, in.reader.pickForArchive(ctx, t, item, items))
		if err != nil {
			return nil, err
		}
		trees = append(trees, image.Tree{Copy: item, Sources: sources})
	}
	return trees, nil
}

// pickForArchive is pickFrom for one of all the files of distArchive.
func (r *reader) pickForArchive(ctx context.Context, t *config.Target, item config.Copy, all []config.Copy) *pick {
	return r.pickItem(ctx, t, item, fromRules{
		of:     "archive",
		froms:  func() []string { return lists.Map(all, func(other config.Copy) string { return other.From.Value }) },
		nameOf: r.nameInArchive,
		mends: func(stray string) string {
			return fmt.Sprintf("to add one, list %s in files too; to leave it out, write exclude: [%q] in distArchive",
				stray, path.Base(stray))
		},
	})
}

// nameInArchive brings a file above the project, such as a monorepo's ../LICENSE, down to the top.
func (r *reader) nameInArchive(file string) string {
	return strings.TrimPrefix(path.Clean("/"+r.project.Rel(file)), "/")
}
