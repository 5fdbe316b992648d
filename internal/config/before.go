package config

import (
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/sys/lists"
)

// A Command is an item of before.
type Command struct {
	Words []string // with substitutions made; at least one
	Line  Text     // as it was written, for messages: a variable may hold a secret
}

func (i *Image) before() ([]Command, error) {
	x := i.substituter("")
	var commands []Command
	for _, words := range i.File.Before {
		if len(words) == 0 {
			return nil, i.Origin.Errorf("before has an empty command").Hintf("write it as in [[go, generate, ./...]]")
		}
		line := Text{Value: strings.Join(Values(words), " "), Origin: words[0].Origin}
		commands = append(commands, Command{Words: Values(lists.Map(words, x.loose)), Line: line})
	}
	return commands, x.err
}

// Before returns the commands to run before the named images are read, or all if
// none is named. A command that several images list is there once. Entries that
// only dist builds count if distOnly is set.
func (p *Project) Before(only []string, distOnly bool) ([]Command, error) {
	images := lists.Filter(p.Images, func(i *Image) bool {
		return (distOnly || !i.DistOnly) && (len(only) == 0 || i.chosenBy(only))
	})
	hasKeys := func(i *Image) bool { return i.Origin.File != "" || i.Defined }
	if len(images) == 0 && !slices.ContainsFunc(p.Images, hasKeys) { // the main package itself may be generated
		common, err := p.defaultsAsImage()
		if err != nil {
			return nil, err
		}
		images = append(images, common)
	}
	var all []Command
	for _, image := range images {
		commands, err := image.before()
		if err != nil {
			return nil, err
		}
		earlier := slices.Clip(all) // one image may well list a command twice
		for _, command := range commands {
			if !slices.ContainsFunc(earlier, func(other Command) bool { return slices.Equal(other.Words, command.Words) }) {
				all = append(all, command)
			}
		}
	}
	return all, nil
}
