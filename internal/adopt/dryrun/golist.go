package dryrun

import (
	"cmp"
	"path/filepath"
	"strings"
	"text/template"

	"golang.org/x/mod/modfile"

	"github.com/multimage-build/multimage/internal/config"
)

// A listedModule is what go list knows from go.mod alone.
type listedModule struct{ Path, Version, GoVersion string }

func (c *Call) goList(flags Flags) int {
	moduleDir, modulePath := config.Module(c.Real("."))
	text, _ := c.Disk.Read(filepath.ToSlash(moduleDir) + "/go.mod")
	file, err := modfile.Parse("go.mod", []byte(text.Text), nil)
	format, formatErr := template.New("").Parse(flags.Last("f"))
	if err != nil || formatErr != nil || flags.Has("json", "deps") || strings.Contains(flags.Last("f"), "range") {
		return c.Println(c.Unknown())
	}
	own := listedModule{Path: modulePath}
	if file.Go != nil {
		own.GoVersion = file.Go.Version
	}
	for _, word := range append(flags.Words, ".")[:max(len(flags.Words), 1)] {
		if strings.HasPrefix(word, ".") {
			word = ImportPath(c.Real(word))
		}
		var line strings.Builder
		switch {
		case flags.Last("f") == "" && (!flags.Has("m") || len(flags.Words) == 0):
			line.WriteString(word)
		case !flags.Has("m"):
			err = format.Execute(&line, struct {
				ImportPath string
				Module     listedModule
			}{word, c.moduleOf(file, own, word)})
		case len(flags.Words) == 0:
			err = format.Execute(&line, own)
		case flags.Last("f") == "":
			line.WriteString(word + " " + c.moduleOf(file, own, word).Version)
		default:
			err = format.Execute(&line, c.moduleOf(file, own, word))
		}
		if err != nil {
			return c.Println(c.Unknown())
		}
		c.Println(line.String())
	}
	return 0
}

// moduleOf returns the module that has a package, as far as go.mod says.
func (c *Call) moduleOf(file *modfile.File, own listedModule, importPath string) listedModule {
	found := listedModule{Version: c.Unknown(), GoVersion: c.Unknown()}
	if _, inside := Below(own.Path, importPath); inside {
		found = own
	}
	for _, required := range file.Require {
		if _, inside := Below(required.Mod.Path, importPath); inside && len(required.Mod.Path) > len(found.Path) {
			found = listedModule{required.Mod.Path, required.Mod.Version, c.Unknown()}
		}
	}
	found.Path = cmp.Or(found.Path, c.Unknown())
	return found
}
