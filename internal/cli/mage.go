package cli

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"
)

// Mage serves a request that came through package targets.
func Mage(ctx context.Context, request Request) error {
	command, _ := Find(Commands(), request.Target)
	if calledByMage() {
		if err := checkMageLine(ctx, command, os.Args[1:]); err != nil {
			return Exit(err)
		}
	}
	if os.Getenv("MAGEFILE_GOCMD") != "" { // mage sets it for the program that it compiled
		var cancel func()
		ctx, cancel = followParent(ctx)
		defer cancel()
	}
	return Execute(ctx, command, request)
}

// calledByMage reports whether the command line is Mage's. The targets can be
// called from any program.
func calledByMage() bool {
	for depth := 1; ; depth++ {
		_, file, _, ok := runtime.Caller(depth)
		if !ok || strings.HasSuffix(file, "mage_output_file.go") {
			return ok
		}
	}
}

// checkMageLine reads the line from this target on. Mage runs each target
// before it looks at the next word, so mage push arm64 would push everything
// and only then complain.
func checkMageLine(ctx context.Context, command Command, words []string) error {
	at := slices.IndexFunc(words, func(word string) bool {
		return strings.EqualFold(word[strings.LastIndex(word, ":")+1:], command.Name) // mage:import may add a prefix
	})
	if at < 0 {
		return nil
	}
	door := Door{Name: "mage", Commands: Commands(), Foreign: func(word string) bool { return isMageTarget(ctx, word) }}
	_, err := door.Parse(append([]string{command.Name}, words[at+1:]...))
	if err != nil && !signatureIsOurs(ctx, words[at], command) {
		return nil
	}
	return err
}

// askMage runs the compiled magefile, which is this program, for its help.
func askMage(ctx context.Context, args ...string) (string, bool) {
	self, err := os.Executable()
	if err != nil {
		return "", false
	}
	said, err := exec.CommandContext(ctx, self, args...).Output()
	return string(said), err == nil
}

var (
	listedTarget = regexp.MustCompile(`(?m)^  (?:\x1b\[[\d;]*m)?([\w:]+)`)
	helpAliases  = regexp.MustCompile(`(?m)^Aliases: (.*)`)
	helpArgument = regexp.MustCompile(` <\w+>|[\t\[]-(\w+)=<`)
)

func isMageTarget(ctx context.Context, word string) bool {
	if _, ok := askMage(ctx, "-h", "--", word); ok {
		return true
	}
	list, _ := askMage(ctx, "-l")
	for _, target := range listedTarget.FindAllStringSubmatch(list, -1) {
		help, _ := askMage(ctx, "-h", target[1])
		if aliases := helpAliases.FindStringSubmatch(help); aliases != nil && slices.Contains(strings.Split(strings.ToLower(aliases[1]), ", "), strings.ToLower(word)) {
			return true
		}
	}
	return false
}

// signatureIsOurs reports whether the magefile's target takes what ours does. A
// project may wrap a target in one of the same name with arguments of its own.
func signatureIsOurs(ctx context.Context, target string, command Command) bool {
	help, _ := askMage(ctx, "-h", target)
	_, usage, _ := strings.Cut(help, "Usage:")
	arguments := 0
	for _, match := range helpArgument.FindAllStringSubmatch(usage, -1) {
		if match[1] == "" {
			arguments++
		} else if !slices.Contains(command.Flags, strings.ToLower(match[1])) {
			return false
		}
	}
	return arguments == len(strings.Fields(command.Arg))
}

// followParent ends the context when the mage process dies. Mage does not pass
// SIGTERM on, and a release must not carry on behind a cancelled job's back.
func followParent(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		for ticks := time.Tick(50 * time.Millisecond); os.Getppid() == firstParent; {
			select {
			case <-ticks:
			case <-ctx.Done():
				return
			}
		}
		cancel()
	}()
	return ctx, cancel
}

var firstParent = os.Getppid()
