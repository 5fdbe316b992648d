package git

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

// Committed calls use with the bytes that the commit holds for each of files.
func Committed(ctx context.Context, files []File, use func(File, io.Reader) error) error {
	byRepository := map[*repository][]File{}
	for _, f := range files {
		byRepository[f.repository] = append(byRepository[f.repository], f)
	}
	for r, files := range byRepository {
		if err := r.read(ctx, files, use); err != nil {
			return err
		}
	}
	return nil
}

func (r *repository) read(ctx context.Context, files []File, use func(File, io.Reader) error) error {
	if len(files) == 0 {
		return nil
	}
	objects := lists.Map(files, func(f File) string { return f.object + "\n" })
	ctx, stop := context.WithCancel(ctx)
	cmd := r.command(ctx, strings.Join(objects, ""), "cat-file", "--batch=%(objectsize)", "--buffer")
	pipe, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	defer func() {
		stop()
		_ = cmd.Wait() // a failure shows as a short answer
	}()
	if err != nil {
		return err
	}
	answers := bufio.NewReader(pipe)
	for _, f := range files { // each answer is a line with the size, the bytes, and a line break
		content := &io.LimitedReader{R: answers}
		if _, err := fmt.Fscanf(answers, "%d\n", &content.N); err != nil {
			return unreadable(ctx, f)
		}
		if err := use(f, content); err != nil {
			return err
		}
		if _, err := answers.Discard(int(content.N) + 1); err != nil {
			return unreadable(ctx, f)
		}
	}
	return nil
}

func unreadable(ctx context.Context, f File) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fault.Failed.Errorf("git cannot read %s from the commit: this clone lacks it, or is damaged", f.Path).
		Hintf("run git fsck, or clone the project again")
}
