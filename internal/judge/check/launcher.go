package check

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
)

// A script that env runs by its own name would go on for ever.
const maxLaunches = 8

var shells = []string{"sh", "ash", "bash", "dash"}

// launchers do little but start the program that their arguments name. Each is
// listed with its options that take no value.
var launchers = map[string][]string{
	"env":         nil,
	"tini":        {"-s", "-g", "-v", "-w"},
	"tini-static": {"-s", "-g", "-v", "-w"},
	"dumb-init":   {"-c", "-v", "--single-child", "--verbose"},
	"catatonit":   {"-g"},
	"go-runner":   {"--also-stdout", "--redirect-stderr"},
}

// handOver follows a launcher or a shell to the program that it is given.
func (r *runtime) handOver(ctx context.Context, argv []string) error {
	name := path.Base(argv[0])
	switches, isLauncher := launchers[name]
	if !isLauncher && !slices.Contains(shells, name) {
		return nil
	}
	r.launches++
	if r.launches > maxLaunches {
		r.found.Doubt = fmt.Sprintf("more than %d programs start one another", maxLaunches)
		return nil
	}
	if !isLauncher {
		return r.shell(ctx, argv[1:])
	}
	for i, word := range argv[1:] {
		isOption := strings.HasPrefix(word, "-")
		switch {
		case name == "env" && !isOption && strings.Contains(word, "="):
			r.setenv(word)
		case !isOption:
			return r.start(ctx, argv[1+i:])
		case word == "--" || slices.Contains(switches, word) || name != "env" && strings.Contains(word, "="):
		default:
			if end := slices.Index(argv, "--"); end > i && end+1 < len(argv) && name != "env" {
				return r.start(ctx, argv[end+1:])
			}
			r.found.Doubt = fmt.Sprintf("what %s starts after %.100q is not known", name, word)
			return nil
		}
	}
	return nil
}

// shell follows a shell to its command or its script.
func (r *runtime) shell(ctx context.Context, args []string) error {
	operand, isCommand := shellOperand(args)
	if isCommand || operand == "" {
		return r.shellCommand(ctx, strings.TrimSpace(operand))
	}
	script, err := r.open(ctx, operand)
	if err == nil && script.Node == nil {
		r.found.Doubt = fmt.Sprintf("its shell is given the script %.300q, which is not in the image", operand)
	}
	return err
}

// shellCommand checks the first command of sh -c, if that is a program in the
// image. Any other word may be a builtin, a variable or a keyword, so nothing
// else counts against it.
func (r *runtime) shellCommand(ctx context.Context, line string) error {
	if end := strings.IndexAny(line, ";&|\n"); end >= 0 {
		line = line[:end]
	}
	words := strings.Fields(line)
	for len(words) > 0 && (words[0] == "exec" || strings.Contains(words[0], "=")) {
		if strings.HasPrefix(words[0], "PATH=") && strings.Contains(words[0], "$") {
			return nil
		}
		r.setenv(words[0])
		words = words[1:]
	}
	if len(words) == 0 {
		return nil
	}
	words[0] = strings.Trim(words[0], `"'`)
	file, err := r.find(ctx, words[0])
	if IsNotFound(err) {
		if path.IsAbs(words[0]) && !strings.ContainsAny(words[0], "$`*?[{<>\\") {
			r.found.Doubt = fmt.Sprintf("its shell command names %.300q, which is not in the image", words[0])
		}
		return nil
	}
	if err != nil || file.Program == nil {
		return err
	}
	if err := r.execute(ctx, file, 0); err != nil {
		return err
	}
	// The rest has not been expanded, so a word that names nothing proves nothing.
	err = r.handOver(ctx, words)
	if IsNotFound(err) {
		return nil
	}
	return err
}

// shellOperand returns the first argument after a shell's options. With -c among them it is a command, and else a script.
func shellOperand(args []string) (operand string, isCommand bool) {
	for i := 0; i < len(args); i++ {
		arg := args[i]
		switch {
		case strings.HasPrefix(arg, "--"):
		case strings.HasPrefix(arg, "-") || strings.HasPrefix(arg, "+"):
			isCommand = isCommand || strings.Contains(arg, "c")
			i += strings.Count(arg, "o") // each takes a name, such as pipefail
		default:
			return arg, isCommand
		}
	}
	return "", false
}
