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
			}{word, own})
		case len(flags.Words) == 0:
			err = format.Execute(&line, own)
		case flags.Last("f") == "":
			line.WriteString(word + " " + cmp.Or(requiredVersion(file, word), c.Unknown()))
		default:
			err = format.Execute(&line, listedModule{word, cmp.Or(requiredVersion(file, word), c.Unknown()), c.Unknown()})
		}
		if err != nil {
			return c.Println(c.Unknown())
		}
		c.Println(line.String())
	}
	return 0
}

// requiredVersion returns the version of a module that go.mod requires, or "".
func requiredVersion(file *modfile.File, module string) string {
	for _, required := range file.Require {
		if required.Mod.Path == module {
			return required.Mod.Version
		}
	}
	return ""
}
