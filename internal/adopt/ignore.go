package adopt

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/sys/proc"
)

// git returns the names that a git command prints. Without git there are none.
func (p *project) git(ctx context.Context, args ...string) []string {
	said, _ := proc.Output(ctx, proc.Command(ctx, p.root, p.host.Env, "git", args...))
	return strings.FieldsFunc(said, func(r rune) bool { return r == 0 || r == '\n' })
}

// ignored returns what git ignores at a path or inside it.
func (p *project) ignored(ctx context.Context, name string) []string {
	names := p.git(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory", "--", name)
	for i := range names {
		names[i] = strings.TrimSuffix(names[i], "/")
	}
	return names
}

// ignores reports whether git ignores a path, which need not exist.
func (p *project) ignores(ctx context.Context, name string) bool {
	return len(p.git(ctx, "check-ignore", "--", name)) > 0
}

// unignore adds to .gitignore what git needs to take the files that init wrote.
// A line meant for a binary also matches the image's folder of that name.
func (p *project) unignore(ctx context.Context) error {
	const heading = "# multimage's own files are committed.\n"
	for _, file := range slices.Clone(p.Files) {
		if file.Verb != "wrote" || !p.ignores(ctx, file.Name) {
			continue
		}
		parts := strings.Split(file.Name, "/")
		for i := range parts {
			name := strings.Join(parts[:i+1], "/")
			if !p.ignores(ctx, name) {
				continue
			}
			old, _ := os.ReadFile(p.path(".gitignore"))
			text := string(old)
			if !strings.Contains(text, heading) {
				text = strings.TrimPrefix(strings.TrimRight(text, "\n")+"\n\n", "\n\n") + heading
			}
			text += "!/" + name + "\n"
			if p.holdsOthers(name) {
				text += "/" + name + "/*\n" // they stay ignored
			}
			if err := p.write(".gitignore", []byte(text)); err != nil {
				return err
			}
		}
	}
	return nil
}

// holdsOthers reports whether a folder holds something that init did not write.
func (p *project) holdsOthers(folder string) bool {
	entries, _ := os.ReadDir(p.path(folder))
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		return !slices.ContainsFunc(p.Files, func(file Change) bool {
			return strings.HasPrefix(file.Name+"/",
				folder+"/"+entry.Name()+"/")
		})
	})
}
