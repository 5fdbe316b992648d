package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/cli"
	"github.com/multimage-build/multimage/internal/cli/manual"
	"github.com/multimage-build/multimage/internal/console"
)

// An ownCommand brings its manual with it, since it has no function in targets.
type ownCommand struct {
	cli.Command
	doc   string
	flags []manual.Param
}

const overview = manual.About + `

Usage: [VARIABLE=VALUE ...] multimage TARGET [ARGUMENT] [FLAGS] [TARGET ...]

Targets:
%s

Exit codes: 0 done, 1 failed, 2 wrong usage or settings, 3 not confirmed,
4 a tag holds something else, 5 an image does not fit an architecture.

multimage TARGET -h describes a target and its flags.
`

// help describes the target that words begin with, or else all of them.
func help(parser cli.Parser, words []string) error {
	targets, err := manual.Targets()
	if err != nil {
		return err
	}
	for _, own := range ownCommands {
		name, _, _ := strings.Cut(own.doc, " ")
		targets = append(targets, manual.Target{Func: name, Doc: own.doc, Params: own.flags})
	}
	var rows [][]string
	if len(words) == 0 {
		for _, t := range targets {
			command, _ := cli.Find(parser.Commands, t.Name())
			rows = append(rows, []string{"  " + command.Name + " " + strings.ToUpper(command.Arg), t.Summary()})
		}
		_, err := fmt.Printf(overview, strings.Join(console.Table(rows), "\n"))
		return err
	}
	command, ok := cli.Find(parser.Commands, words[0])
	if !ok {
		_, err := parser.Parse(words[:1])
		return err
	}
	t := targets[slices.IndexFunc(targets, func(t manual.Target) bool { return t.Name() == command.Name })]
	for _, p := range t.Params {
		if p.IsFlag() {
			rows = append(rows, []string{"  -" + p.Name, p.Comment})
		}
	}
	doc := t.Name() + strings.TrimPrefix(t.Doc, t.Func)
	_, err = fmt.Printf("%s\nUsage: %s\n\n%s\n", doc, parser.Synopsis(command), strings.Join(console.Table(rows), "\n"))
	return err
}
