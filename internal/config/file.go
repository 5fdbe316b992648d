package config

import (
	"fmt"

	"github.com/multimage-build/multimage/internal/fault"
)

// A File is image.yaml or defaults.yaml as written. Its struct tags are the one
// list of keys: the decoder and the editors' schema both read them. A field
// marked short is the one that a bare value sets.
type File struct {
	Registry     Text         `key:"registry" doc:"Where to publish: host/path, or oci:DIR."`
	Arch         []Text       `key:"arch" doc:"The architectures to release. Default: amd64 and arm64. With dist, [] means binaries and no image."`
	ArchNaming   Text         `key:"archNaming" enum:"repo,tag,none" doc:"Where each architecture's image goes: NAME-ARCH:TAG (repo), NAME:TAG-ARCH (tag), or only into the index (none)."`
	Base         *BaseKeys    `key:"base" doc:"static, scratch, an image reference, or a Dockerfile."`
	Binaries     []BinaryKeys `key:"binaries" doc:"The Go programs in the image."`
	Build        BuildKeys    `key:"build" doc:"How to compile."`
	Files        []FileKeys   `key:"files" doc:"Files and folders to add, as a Dockerfile's COPY would."`
	Entrypoint   []Text       `key:"entrypoint" doc:"The program to start, and its fixed arguments. Default: a lone binary."`
	Cmd          []Text       `key:"cmd" doc:"Arguments that a user may replace."`
	Env          TextMap      `key:"env" doc:"Environment variables, added to the base's."`
	User         Text         `key:"user" doc:"USER or USER:GROUP. Names are stored as numbers."`
	Workdir      Text         `key:"workdir" doc:"The working directory."`
	Ports        []Text       `key:"ports" doc:"Exposed ports, such as 8080 or 53/udp."`
	Volumes      []Text       `key:"volumes" doc:"Directories that hold data."`
	StopSignal   Text         `key:"stopSignal" doc:"The signal that stops the container."`
	Labels       TextMap      `key:"labels" doc:"Labels, added to the base's and the standard ones."`
	Licenses     Text         `key:"licenses" doc:"A directory in the image for the licence files of every linked module."`
	TagPrefix    Text         `key:"tagPrefix" doc:"What this image's git tags have in front of the version."`
	FloatingTags []Text       `key:"floatingTags" doc:"Tags that follow the newest release, such as latest or ${MAJOR}.${MINOR}."`
	Attest       []Text       `key:"attest" enum:"sbom,provenance" doc:"Attestations to attach to each image."`
	Sign         *SignKeys    `key:"sign" doc:"Sign with cosign."`
	Dist         []Text       `key:"dist" doc:"The OS/ARCH pairs that the dist target builds."`
}

// BaseKeys is the base key.
type BaseKeys struct {
	Ref        Text    `short:"only"`
	Dockerfile Text    `key:"dockerfile" doc:"The Dockerfile that builds the base."`
	Context    Text    `key:"context" doc:"The build context. Default: the Dockerfile's folder."`
	Target     Text    `key:"target" doc:"The stage to build. Default: the last."`
	Args       TextMap `key:"args" doc:"Build arguments."`
}

// BinaryKeys is one entry of binaries.
type BinaryKeys struct {
	Main         Text   `key:"main" short:"also" doc:"The main package's folder."`
	Path         Text   `key:"path" doc:"Its path in the image. Default: /usr/local/bin/NAME."`
	Capabilities []Text `key:"capabilities" doc:"File capabilities, such as cap_net_bind_service."`
}

// BuildKeys is the build key.
type BuildKeys struct {
	Go      Text               `key:"go" doc:"The toolchain to compile with, such as go1.26.8."`
	LDFlags Text               `key:"ldflags" doc:"Linker flags. Default: -s -w."`
	Tags    []Text             `key:"tags" doc:"Build tags."`
	Flags   []Text             `key:"flags" doc:"More flags for go build."`
	Env     TextMap            `key:"env" doc:"The compiler's environment."`
	ArchEnv map[string]TextMap `key:"archEnv" doc:"The compiler's environment, by architecture."`
	Vars    TextMap            `key:"vars" doc:"String variables to set, as PACKAGE.NAME: VALUE."`
}

// FileKeys is one entry of files.
type FileKeys struct {
	From Text `key:"from" doc:"A file, a folder or a pattern, relative to the project root."`
	To   Text `key:"to" doc:"Its path in the image. A final / means into that directory."`
	Mode Text `key:"mode" doc:"Octal permissions for the files. Default: 0755 if executable, else 0644."`
}

// SignKeys is the sign key.
type SignKeys struct {
	Args []Text `key:"args" doc:"Arguments for cosign sign."`
}

// A Text is one value, with where it came from. Every scalar is read as the
// text that was typed, so 1.10 and 0755 keep their digits.
type Text struct {
	Value  string
	Origin Origin
}

// A TextMap is a mapping whose keys the user chooses.
type TextMap map[string]Text

// IsSet reports whether the value was given, even as "".
func (t Text) IsSet() bool { return t.Origin != Origin{} }

// Errorf returns a usage error that begins with where t came from.
func (t Text) Errorf(format string, args ...any) *fault.Error {
	return fault.Usage.Errorf("%s: %w", t.Origin, fmt.Errorf(format, args...))
}

// or returns t if it is set, and otherwise other.
func (t Text) or(other Text) Text {
	if t.IsSet() {
		return t
	}
	return other
}

// Values returns the text of each item. It keeps nil apart from empty.
func Values(list []Text) []string {
	if list == nil {
		return nil
	}
	values := make([]string, len(list))
	for i, t := range list {
		values[i] = t.Value
	}
	return values
}

// An Origin is a line of a file, a variable, or some other source.
type Origin struct {
	File         string
	Line, Column int
	Variable     string
	Other        string
}

func (o Origin) String() string {
	switch {
	case o.Line > 0:
		return fmt.Sprintf("%s:%d", o.File, o.Line)
	case o.File != "":
		return o.File
	case o.Variable != "":
		return o.Variable + " in the environment"
	case o.Other != "":
		return o.Other
	}
	return "default"
}

func byDefault(value string) Text { return Text{Value: value, Origin: Origin{Other: "default"}} }
