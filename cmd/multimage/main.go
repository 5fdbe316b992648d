// Multimage builds Go programs into multi-architecture container images and
// publishes them. It offers the Mage targets to jobs that have no magefile.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/multimage-build/multimage/internal/cli"
	"github.com/multimage-build/multimage/internal/fault"
)

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		exit, ok := errors.AsType[fault.Exit](err)
		if !ok {
			exit = cli.Exit(err)
		}
		fmt.Fprintln(os.Stderr, "Error:", exit)
		os.Exit(exit.ExitStatus())
	}
}

// ownCommands are those that Mage does not have.
var ownCommands = []ownCommand{
	initCommand,
	{cli.Command{Name: "version", Run: printVersion}, "Version prints the version of multimage.\n", nil},
}

func run(ctx context.Context, words []string) error {
	door := cli.Door{Name: "multimage", Commands: cli.Commands(), Lenient: true}
	for _, own := range ownCommands {
		door.Commands = append(door.Commands, own.Command)
	}
	if slices.Equal(words, []string{"--version"}) {
		words = []string{"version"}
	}
	if len(words) == 0 || slices.ContainsFunc(words, asksForHelp) || words[0] == "help" {
		return help(door, slices.DeleteFunc(words, func(word string) bool { return asksForHelp(word) || word == "help" }))
	}
	requests, err := door.Parse(words)
	if err != nil {
		return err
	}
	for _, request := range requests {
		command, _ := cli.Find(door.Commands, request.Target)
		if err := cli.Execute(ctx, command, request); err != nil {
			return err
		}
	}
	return nil
}

func asksForHelp(word string) bool {
	return slices.Contains([]string{"-h", "-help", "--help", "-l"}, word)
}
