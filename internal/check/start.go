package check

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/platform"
	"github.com/multimage-build/multimage/internal/rootfs"
)

// DefaultPath is what runtimes search when an image sets no PATH.
const DefaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Linux follows this many #! lines in a row.
const maxInterpreters = 5

// A machine starts programs in an image as a runtime and the kernel would.
type machine struct {
	platform platform.Platform
	files    rootfs.FS
	workdir  string
	search   string
	user     string
}

func newMachine(p platform.Platform, config v1.Config, files rootfs.FS) machine {
	m := machine{platform: p, files: files, workdir: path.Join("/", config.WorkingDir), search: DefaultPath, user: config.User}
	for _, entry := range config.Env {
		if value, ok := strings.CutPrefix(entry, "PATH="); ok {
			m.search = value
		}
	}
	return m
}

func (m machine) start(ctx context.Context, argv []string) (program string, err error) {
	file, err := m.find(ctx, argv[0])
	if err != nil {
		return "", err
	}
	if err := m.execute(ctx, file, 0); err != nil {
		return file.Path, err
	}
	return file.Path, m.handOver(ctx, argv)
}

// open resolves a path from the working directory. A path that leads nowhere
// gives a file with no node.
func (m machine) open(ctx context.Context, name string) (rootfs.File, error) {
	if !path.IsAbs(name) {
		name = m.workdir + "/" + name
	}
	file, err := m.files.Resolve(ctx, name)
	if errors.Is(err, rootfs.ErrLoop) || errors.Is(err, rootfs.ErrNotDir) {
		return rootfs.File{}, nil
	}
	return file, err
}

// find looks for a command as execvp does.
func (m machine) find(ctx context.Context, command string) (rootfs.File, error) {
	const hint = "name a program that the image has, as entrypoint or cmd"
	if strings.Contains(command, "/") {
		file, err := m.open(ctx, command)
		if err == nil && file.Node == nil {
			err = fault.Unfit.Errorf("it starts %q, which is not in the image", command).Hintf(hint)
		}
		return file, err
	}
	for dir := range strings.SplitSeq(m.search, ":") {
		if file, err := m.open(ctx, path.Join(dir, command)); err != nil || file.Is(rootfs.Regular) && file.Mode&0o111 != 0 {
			return file, err
		}
	}
	return rootfs.File{}, fault.Unfit.Errorf("it starts %q, which is not on its PATH (%s)", command, m.search).Hintf(hint)
}

func (m machine) execute(ctx context.Context, file rootfs.File, depth int) error {
	if err := m.mayExecute(ctx, file); err != nil {
		return err
	}
	p := file.Program
	switch {
	case p == nil || p.Script && p.Interpreter == "":
		return fault.Unfit.Errorf("%s is neither a Linux executable nor a #! script", file.Path).
			Hintf("build it for %s; a script needs #! as its first two bytes", m.platform)
	case !p.Script && p.ELF != m.platform.ELF:
		return wrongProcessor(file.Path, p, m.platform).Hintf("build the image again with a binary for %s", m.platform)
	case p.Interpreter == "":
		return nil
	case depth == maxInterpreters:
		return fault.Unfit.Errorf("%s is one of too many interpreters in a row", file.Path).Hintf("have the #! line name an executable")
	}
	interpreter, err := m.open(ctx, p.Interpreter)
	switch {
	case err != nil:
		return err
	case interpreter.Node == nil && !p.Script:
		return fault.Unfit.Errorf("%s needs the loader %s, which is not in the image", file.Path, p.Interpreter).
			Hintf("it is linked dynamically: choose a base with its C library, link it statically, or build it without cgo")
	case strings.HasSuffix(p.Interpreter, "\r") && interpreter.Node == nil:
		return fault.Unfit.Errorf("%s has Windows line endings, so its interpreter is %q", file.Path, p.Interpreter).Hintf("save it with LF line endings")
	case interpreter.Node == nil:
		return fault.Unfit.Errorf("%s needs the interpreter %s, which is not in the image", file.Path, p.Interpreter).Hintf("choose a base that has it")
	}
	if err := m.execute(ctx, interpreter, depth+1); err != nil {
		return fmt.Errorf("%s is run by %s: %w", file.Path, p.Interpreter, err)
	}
	if path.Base(p.Interpreter) != "env" {
		return nil
	}
	words := slices.DeleteFunc(strings.Split(strings.TrimPrefix(p.Argument, "-S"), " "), func(w string) bool { return w == "" || strings.Contains(w, "=") })
	if len(words) == 0 || strings.HasPrefix(words[0], "-") {
		return nil
	}
	if interpreter, err = m.find(ctx, words[0]); err == nil {
		err = m.execute(ctx, interpreter, depth+1)
	}
	if err != nil {
		return fmt.Errorf("%s is run by env: %w", file.Path, err)
	}
	return nil
}

// mayExecute checks the permission bits. Membership of groups is not worked
// out, so the group's bit is given the benefit of the doubt.
func (m machine) mayExecute(ctx context.Context, file rootfs.File) error {
	const hint = `give it mode: "0755"`
	if !file.Is(rootfs.Regular) || file.Mode&0o111 == 0 {
		return fault.Unfit.Errorf("%s is not an executable file", file.Path).Hintf(hint)
	}
	user, _, _ := strings.Cut(m.user, ":")
	if file.Mode&0o011 != 0 || user == "" {
		return nil
	}
	if _, err := strconv.Atoi(user); err != nil {
		account, err := m.files.Account(ctx, "/etc/passwd", 0, user)
		if account == nil {
			return err
		}
		user = account[2]
	}
	if user != "0" && user != strconv.Itoa(file.UID) {
		return fault.Unfit.Errorf("user %s may not execute %s, which has mode %04o", m.user, file.Path, file.Mode).Hintf(hint)
	}
	return nil
}

// launchers do little but start the program that their arguments name.
var launchers = []string{"sh", "ash", "bash", "dash", "env", "tini", "tini-static", "dumb-init", "catatonit", "go-runner"}

// handOver checks the processor of the program that a launcher is given. What
// a launcher does is not known for sure, so nothing else counts against it.
func (m machine) handOver(ctx context.Context, argv []string) error {
	words := strings.Fields(strings.Join(argv, " "))
	if len(words) == 0 || !slices.Contains(launchers, path.Base(words[0])) {
		return nil
	}
	for _, word := range words[1:] {
		if word == "exec" || word[0] == '-' || strings.Contains(word, "=") {
			continue
		}
		file, err := m.find(ctx, word)
		if err != nil && fault.CodeOf(err) != fault.Unfit {
			return err
		}
		if err == nil && file.Program != nil && !file.Program.Script && file.Program.ELF != m.platform.ELF {
			return m.execute(ctx, file, 0)
		}
		if !slices.Contains(launchers, path.Base(word)) {
			break
		}
	}
	return nil
}
