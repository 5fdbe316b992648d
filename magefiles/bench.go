//go:build mage

package main

import (
	"context"
	"os"
	"os/exec"
	"strconv"
)

// Bench times multimage beside the peers that are on PATH.
//
// It needs Linux and docker-registry, and takes about half an hour on two
// cores. docs/performance.md has the method.
func Bench(ctx context.Context,
	only *string, // some of cold, warm, slow, fresh, mage, wide and scale, with commas between
	runs *int, // timed runs of each quick case
) error {
	cmd := exec.CommandContext(ctx, "go", "run", "./bench")
	if only != nil {
		cmd.Args = append(cmd.Args, "-only="+*only)
	}
	if runs != nil {
		cmd.Args = append(cmd.Args, "-runs="+strconv.Itoa(*runs))
	}
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}
