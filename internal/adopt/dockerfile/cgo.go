package dockerfile

import (
	"regexp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
	"github.com/multimage-build/multimage/internal/config"
)

var (
	// bindsC matches the common packages that call C. Some compile without cgo, and fail only when they run.
	bindsC = regexp.MustCompile(`^plugin$|mattn/go-sqlite3$|^gorm\.io/driver/sqlite$|/gopacket/pcap$|/sdjournal$|` +
		`^libvirt\.org/go/libvirt$|` +
		`/(confluent-kafka-go|go-nvml|go-dcgm|go-ceph|libbpfgo|libseccomp-golang|go-duckdb|duckdb-go|pg_query_go|godror|git2go|pkcs11|` +
		`govips|bimg|go-fitz|gozstd|zmq4|grocksdb|wasmtime-go|go-tree-sitter|go-sqlcipher|v8go)(/|$)`)
	installsC    = regexp.MustCompile(`gcc|g\+\+|clang|build-base|alpine-sdk`)
	namesLibrary = regexp.MustCompile(`(^|\s)-l|` + fact.Marker.String())
	cLibrary     = regexp.MustCompile(`^[^-"'].*-(dev|devel|static)(:\w+)?$`)
	isNative     = regexp.MustCompile(`^(cc|gcc|musl-gcc|clang|)$`)
	ofToolchain  = regexp.MustCompile(`^(musl|g?libc6?|libstdc\+\+|libgcc|linux)-`)
)

// crossCompilers holds the GNU names, which are also Debian's, for a machine that is amd64.
var crossCompilers = map[string]string{
	"arm64": "aarch64-linux-gnu-gcc", "arm": "arm-linux-gnueabihf-gcc", "armv6": "arm-linux-gnueabi-gcc", "armv5": "arm-linux-gnueabi-gcc",
	"386": "i686-linux-gnu-gcc", "ppc64le": "powerpc64le-linux-gnu-gcc", "riscv64": "riscv64-linux-gnu-gcc", "s390x": "s390x-linux-gnu-gcc",
}

// withCgo returns a program with cgo on, if that is left to its default and the program needs it.
func (c *converter) withCgo(p *fact.Program, s source) *fact.Program {
	isNeeded := s.needsCgo || namesLibrary.MatchString(p.Env["CGO_LDFLAGS"]) || strings.Contains(p.LDFlags, "external") ||
		slices.Contains(p.Flags, "-buildmode=pie") // on most architectures only C's linker makes that
	lacksCompiler := c.compilesOnAlpine() && !installsC.MatchString(c.build.Dockerfile.Text)
	if p.Env["CGO_ENABLED"] != "" || lacksCompiler {
		return p
	}
	if !isNeeded {
		if s.usesOthers {
			c.notes = append(c.notes, Note{p.At, "cgo was left to its default, and is now off. If a dependency needs it, set CGO_ENABLED"})
		}
		return p
	}
	on := *p
	on.Env = dryrun.Env(p.Env).With("CGO_ENABLED=1")
	return &on
}

func (c *converter) compilesOnAlpine() bool {
	return slices.ContainsFunc(c.stages, func(s *stage) bool { return goBase.MatchString(s.image) && strings.Contains(s.image, "alpine") })
}

// takeCompiler carries over the C compiler, or names one in place of an emulator's or a builder's.
func (c *converter) takeCompiler(p *fact.Program) {
	var env config.TextMap
	for name, value := range p.Env {
		if !strings.HasPrefix(name, "GO") && name != "CGO_ENABLED" {
			env = with(env, name, value)
		}
	}
	inBuilder := !slices.Contains(c.build.Programs, p) && c.hasBuilder()
	if cross := crossCompilers[c.build.Arch]; cross != "" && slices.Contains([]string{"", "cc", "gcc"}, p.Env["CC"]) {
		env = with(env, "CC", cross)
		c.notes = append(c.notes, Note{p.At, "cgo needs a C compiler for each architecture. build.archEnv names GNU's; install those"})
	}
	if env != nil {
		c.file.Build.ArchEnv = map[string]map[string]config.Text{c.build.Arch: env}
	}
	var lacking string
	switch library := c.installedLibrary(); {
	case isNative.MatchString(env["CC"].Value) && !strings.HasPrefix(c.build.Arch, "amd64"):
		lacking = "a C compiler for " + c.build.Arch
	case !inBuilder:
		return
	case library != "":
		lacking = library + " for each architecture"
	case namesLibrary.MatchString(p.Env["CGO_LDFLAGS"]) || strings.Contains(p.Env["CC"], "/"):
		lacking = "what the builder's image has"
	case c.compilesOnAlpine() && !strings.Contains(p.LDFlags, "-static"):
		lacking = "a C compiler that links to musl"
	default:
		return
	}
	c.doubtAtf(p.At, "build.archEnv", "cgo needs %s; assumed that the machine has that", lacking)
}

func (c *converter) hasBuilder() bool { return len(c.replaced) > 0 || len(c.build.Exports) > 0 }

// installedLibrary returns a package of a C library that a builder installs, or "".
func (c *converter) installedLibrary() string {
	for _, builder := range c.stages {
		for _, s := range builder.steps {
			for _, word := range strings.Fields(s.code) {
				if c.replaced[builder] && cLibrary.MatchString(word) && !ofToolchain.MatchString(word) {
					return word
				}
			}
		}
	}
	return ""
}
