package dockerfile

import (
	"context"
	"regexp"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/fact"
)

// flattening matches a stage that only gives another's files one layer.
var flattening = regexp.MustCompile(`(?im)^FROM\s+scratch(.*\n(?:\s*#.*\n|\s*\n)*)COPY\s+--from=([a-z][\w.-]*)\s+/\s+/[ \t]*$`)

// convertFlattened builds on the stage that was flattened, so that its programs
// can be told from its system.
func convertFlattened(ctx context.Context, p Project, b fact.Build) (*Result, error) {
	text := b.Dockerfile.Text
	at := fact.Origin{File: b.Dockerfile.Name, Line: strings.Count(text[:flattening.FindStringIndex(text)[0]], "\n") + 1}
	b.Dockerfile.Text = flattening.ReplaceAllString(text, "FROM $2$1")
	result, err := Convert(ctx, p, &b)
	if err != nil {
		return nil, err
	}
	result.Notes = append(result.Notes, Note{at, "the stage is no longer flattened, so the image keeps its layers and its ENV"})
	return result, nil
}
