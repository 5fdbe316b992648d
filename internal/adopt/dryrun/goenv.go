package dryrun

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/fact"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/oci/platform"
)

// goEnvFile is where go env -w keeps its settings.
const goEnvFile = "/etc/go.env"

func (c *Call) savedGoEnv() Env {
	return Env{}.With(strings.Split(c.Disk.Files[goEnvFile].Text, "\n")...)
}

func (c *Call) goEnv(flags Flags) {
	arch, _ := platform.Parse(cmp.Or(c.Arch, "amd64"))
	known := Env{
		"GOOS": "linux", "GOHOSTOS": "linux", "GOARCH": arch.GoArch, "GOHOSTARCH": arch.GoArch, "GOPATH": "/go", "CGO_ENABLED": "1",
		"GOPROXY": "https://proxy.golang.org,direct", "GOMODCACHE": "/go/pkg/mod", "GOCACHE": "/go/cache", "GOROOT": "/usr/local/go",
	}
	for name := range strings.FieldsSeq("GOARM GOBIN GOEXE GOEXPERIMENT GOFLAGS GO111MODULE GONOPROXY GONOSUMDB GOPRIVATE") {
		known[name] = ""
	}
	if dir, _ := config.Module(c.Real(".")); dir != "" {
		known["GOMOD"] = filepath.ToSlash(dir) + "/go.mod"
	}
	switch {
	case flags.Has("w"):
		c.Disk.Files[goEnvFile] = fact.File{Text: strings.Join(c.savedGoEnv().With(flags.Words...).List(), "\n")}
	case flags.List != nil:
		c.Println(c.Unknown())
	case flags.Words == nil:
		for name := range known {
			known[name] = "'" + cmp.Or(c.Env[name], known[name]) + "'"
		}
		c.Println(known.List()...)
	default:
		for _, name := range flags.Words {
			value, isKnown := known[name]
			if !isKnown {
				value = c.Unknown()
			}
			c.Println(cmp.Or(c.Env[name], value))
		}
	}
}
