package check

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci/rootfs"
)

// Linux follows this many #! lines in a row.
const maxInterpreters = 5

// start finds and executes a command, and whatever that hands over to.
func (r *runtime) start(ctx context.Context, argv []string) error {
	file, err := r.find(ctx, argv[0])
	if err != nil {
		return err
	}
	r.found.Program = cmp.Or(r.found.Program, file.Path)
	if err := r.execute(ctx, file, 0); err != nil {
		return err
	}
	return r.handOver(ctx, argv)
}

const hintCommand = "name a program that the image has, as entrypoint or cmd"

// find looks for a command.
func (r *runtime) find(ctx context.Context, command string) (rootfs.File, error) {
	if !strings.Contains(command, "/") {
		return r.searchPath(ctx, command)
	}
	file, err := r.open(ctx, command)
	if err == nil && file.Node == nil {
		err = notFound{fault.Unfit.Errorf("it starts %.300q, which is not in the image", command).Hintf(hintCommand)}
	}
	return file, err
}

// searchPath passes over directories that the user may not enter. A launcher
// also passes over files that the user may not execute; runc 1.1 stops at the
// first that anybody may, and refuses one that it finds by a relative path.
func (r *runtime) searchPath(ctx context.Context, command string) (rootfs.File, error) {
	byRuntime := r.launches == 0
	var denied error
	for dir := range strings.SplitSeq(r.search, ":") {
		file, err := r.open(ctx, path.Join(dir, command))
		if err == nil && !byRuntime && isExecutable(file) {
			err = r.mayExecute(file)
		}
		switch {
		case fault.CodeOf(err) == fault.Unfit:
			denied = cmp.Or(denied, err)
		case err != nil:
			return file, err
		case !isExecutable(file):
		case byRuntime && !path.IsAbs(dir):
			return file, fault.Unfit.Errorf("it finds %s through %.300q on its PATH, which is not absolute", file.Path, dir).
				Hintf("give the program's full path, or make PATH absolute")
		default:
			return file, nil
		}
	}
	err := fault.Unfit.Errorf("it starts %.300q, which is not on its PATH (%.1000s)", command, r.search)
	if denied != nil {
		return rootfs.File{}, notFound{fault.Unfit.Errorf("%w, or is out of reach: %w", err, denied).Hintf(hintCommand)}
	}
	return rootfs.File{}, notFound{err.Hintf(hintCommand)}
}

// execute does what execve does. depth counts the #! lines that led to file.
func (r *runtime) execute(ctx context.Context, file rootfs.File, depth int) error {
	if err := r.mayExecute(file); err != nil {
		return err
	}
	p := file.Program
	switch {
	case p == nil || p.Script && p.Interpreter == "":
		return fault.Unfit.Errorf("%s is neither a Linux executable nor a #! script", file.Path).
			Hintf("build it for %s; a script needs #! as its first two bytes", r.platform)
	case p.Script:
		return r.interpret(ctx, file, depth)
	}
	return r.load(ctx, file)
}

// load checks an executable, its loader and its libraries.
func (r *runtime) load(ctx context.Context, file rootfs.File) error {
	p := file.Program
	if err := r.fits(file); err != nil {
		return err
	}
	if err := r.grant(file); err != nil {
		return err
	}
	if p.LoaderUnread {
		r.found.Doubt = "the name of the loader of " + file.Path + " could not be read"
	}
	if p.Interpreter == "" {
		return nil
	}
	loader, err := r.open(ctx, p.Interpreter)
	switch {
	case err != nil:
		return runBy(file, p.Interpreter, err)
	case loader.Node == nil:
		return fault.Unfit.Errorf("%s needs the loader %s, which is not in the image", file.Path, p.Interpreter).
			Hintf("it is linked dynamically: choose a base with its C library, link it statically, or build it without cgo")
	case loader.Program == nil || loader.Program.Script:
		err = fault.Unfit.Errorf("%s is not a Linux executable", loader.Path).
			Hintf("choose a base with the C library that it was linked against")
	default:
		err = cmp.Or(r.mayExecute(loader), r.fits(loader))
	}
	if err != nil {
		return runBy(file, p.Interpreter, err)
	}
	return r.link(ctx, file, loader)
}

// fits checks the header of an ELF file.
func (r *runtime) fits(file rootfs.File) error {
	const hint = "build the image again with a binary for %s"
	p := file.Program
	r.found.Processor = p.ELF.String()
	if err := builtFor(r.platform, file.Path, p); err != nil {
		return err.Hintf(hint, r.platform)
	}
	switch {
	case p.System != "":
		return fault.Unfit.Errorf("%s is built for %s, not for Linux", file.Path, p.System).Hintf(hint, r.platform)
	case p.Damaged:
		return fault.Unfit.Errorf("%s is a damaged or truncated executable", file.Path).Hintf(hint, r.platform)
	}
	return nil
}

// interpret follows a script's #! line.
func (r *runtime) interpret(ctx context.Context, script rootfs.File, depth int) error {
	p := script.Program
	if depth == maxInterpreters {
		return fault.Unfit.Errorf("%s is one of too many interpreters in a row", script.Path).Hintf("have the #! line name an executable")
	}
	interpreter, err := r.open(ctx, p.Interpreter)
	switch {
	case err != nil:
		return runBy(script, p.Interpreter, err)
	case strings.HasSuffix(p.Interpreter, "\r") && interpreter.Node == nil:
		return windowsEndings(script, p.Interpreter)
	case interpreter.Node == nil:
		return fault.Unfit.Errorf("%s needs the interpreter %s, which is not in the image", script.Path, p.Interpreter).
			Hintf("choose a base that has it")
	}
	if err := r.execute(ctx, interpreter, depth+1); err != nil {
		return runBy(script, p.Interpreter, err)
	}
	if !interpreter.Program.Script && !r.mayRead(script) && interpreter.Capabilities.Required()&readsAnything == 0 {
		return fault.Unfit.Errorf("user %d may not read the script %s", r.user.UID, withOwner(script)).Hintf(hintMode)
	}
	if path.Base(p.Interpreter) != "env" {
		return nil
	}
	// The kernel passes the rest of the line as one argument, which only -S splits.
	argv := []string{"env", p.Argument}
	if words, ok := strings.CutPrefix(p.Argument, "-S"); ok {
		argv = append(argv[:1], strings.Fields(words)...)
	} else if strings.HasSuffix(p.Argument, "\r") {
		return windowsEndings(script, p.Argument)
	}
	return runBy(script, "env", r.handOver(ctx, argv))
}

func windowsEndings(script rootfs.File, interpreter string) error {
	return fault.Unfit.Errorf("%s has Windows line endings, so its interpreter is %q", script.Path, interpreter).
		Hintf("save it with LF line endings")
}

func runBy(file rootfs.File, interpreter string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s is run by %s: %w", file.Path, interpreter, err)
}
