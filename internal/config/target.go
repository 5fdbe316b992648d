package config

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/capability"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

// The bases that need no registry.
const (
	BaseStatic  = "static"
	BaseScratch = "scratch"
)

// BinDir is where a binary goes unless it has a path.
const BinDir = "/usr/local/bin"

// Each binary is a layer, and runtimes allow about 125 of them.
const maxBinaries = 64

// A Target is one image on one architecture, with all substitutions made.
type Target struct {
	*Image
	Platform   platform.Platform
	Base       Base
	Binaries   []Binary
	Build      Build
	Files      []Copy
	Entrypoint []string // nil if not given
	Cmd        []string // nil if not given
	Env        []Pair
	User       Text
	Workdir    string
	Ports      []string
	Volumes    []string
	StopSignal string
	Labels     []Pair
	Licenses   string
	Smoke      *Smoke // nil if not given
}

// A Smoke is a trial run of an image.
type Smoke struct {
	Args   []string // nil leaves the image's cmd
	Expect string
}

// A Base is exactly one of a built-in base, a reference and a Dockerfile.
type Base struct {
	Keys       *BaseKeys[Text] // as written: base, or an entry of archBase
	Origin     Origin
	BuiltIn    string
	Ref        oci.Ref
	Dockerfile *Dockerfile
}

func (b Base) String() string {
	if b.Dockerfile != nil {
		return b.Dockerfile.Path
	}
	return b.BuiltIn + b.Ref.String()
}

// A Dockerfile is a base that an engine builds. Paths are as written.
type Dockerfile struct {
	Path, Context, Target string
	Args                  []Pair
}

// A Binary is a Go program in an image.
type Binary struct {
	Main         Text   // its folder, as written
	Dir          string // its folder, in full
	Name         string // as go build names it
	Path         string // in the image
	Capabilities uint64 // one bit each
}

// A Copy is an entry of files.
type Copy struct {
	Origin  Origin
	From    Text   // unset for an empty directory
	To      string // a final slash means into that directory
	Mode    int64
	HasMode bool
	Owner   Text
	Exclude []Text
}

// On returns the image's settings for one architecture.
func (i *Image) On(arch platform.Platform) (*Target, error) {
	f, x := &i.File, i.substituter(arch.Name)
	t := &Target{
		Image:      i,
		Platform:   arch,
		Base:       i.base(x, arch),
		Binaries:   i.binaries(x),
		Build:      i.build(x, arch),
		Entrypoint: Values(lists.Map(f.Entrypoint, x.loose)),
		Cmd:        Values(lists.Map(f.Cmd, x.loose)),
		Env:        x.pairs(f.Env, x.loose),
		User:       x.strict(f.User),
		Workdir:    x.strict(f.Workdir).Value,
		Ports:      x.ports(lists.Map(f.Ports, x.strict)),
		Volumes:    Values(lists.Map(f.Volumes, x.volume)),
		StopSignal: x.signal(f.StopSignal),
		Labels:     x.pairs(f.Labels, x.label),
		Licenses:   x.absolute(f.Licenses).Value,
	}
	if f.Smoke != nil {
		t.Smoke = &Smoke{Args: Values(lists.Map(f.Smoke.Args, x.loose)), Expect: x.strict(f.Smoke.Expect).Value}
	}
	for _, keys := range f.Files {
		t.Files = append(t.Files, i.copy(x, keys))
	}
	for _, text := range slices.Concat(f.Volumes, []Text{f.User}) {
		if text.IsSet() && text.Value == "" {
			x.fail(text.Errorf("the value is empty").Hintf("give one, or remove it"))
		}
	}
	if slices.Equal(t.Entrypoint, []string{""}) { // as in Docker, this removes the base's
		t.Entrypoint = []string{}
	}
	if search := f.Env["PATH"]; strings.Contains(search.Value, "$PATH") || strings.Contains(search.Value, "${PATH}") {
		x.fail(search.Errorf("PATH refers to itself, and nothing will expand it").Hintf("write the whole list of directories"))
	}
	if t.Entrypoint == nil && t.Cmd == nil && len(t.Binaries) == 1 {
		t.Entrypoint = []string{t.Binaries[0].Path}
	}
	return t, x.err
}

func (i *Image) base(x *substituter, arch platform.Platform) Base {
	keys := cmp.Or(i.File.ArchBase[arch.Name], i.File.Base)
	if !keys.Ref.IsSet() {
		if keys.Dockerfile.Value == "" {
			x.fail(keys.Context.or(keys.Target).or(Text{Origin: i.Origin}).Errorf("base has no dockerfile").
				Hintf("write base: {dockerfile: PATH}, or base: and an image reference"))
		}
		file := x.strict(keys.Dockerfile)
		return Base{Keys: keys, Origin: file.Origin, Dockerfile: &Dockerfile{
			Path:    file.Value,
			Context: x.strict(keys.Context).or(byDefault(path.Dir(file.Value))).Value,
			Target:  x.strict(keys.Target).Value,
			Args:    x.pairs(keys.Args, x.strict),
		}}
	}
	text := x.strict(keys.Ref)
	if name := strings.ToLower(strings.TrimSpace(text.Value)); name == BaseStatic || name == BaseScratch {
		return Base{Keys: keys, Origin: text.Origin, BuiltIn: name}
	}
	ref, err := oci.ParseRef(text.Value)
	if err != nil && isFile(i.Project.Abs(text.Value)) {
		x.fail(text.Errorf("base: %s is a file, not an image", text.Value).Hintf("write base: {dockerfile: %s}", text.Value))
	} else if err != nil {
		x.fail(text.Errorf("base: %w", err))
	}
	return Base{Keys: keys, Origin: text.Origin, Ref: ref}
}

func (i *Image) binaries(x *substituter) []Binary {
	if len(i.File.Binaries) > maxBinaries {
		x.fail(i.Origin.Errorf("there are more than the limit of %d binaries", maxBinaries).
			Hintf("divide them between images"))
		return nil
	}
	var list []Binary
	for _, keys := range i.File.Binaries {
		b := Binary{Main: x.strict(keys.Main), Path: x.absolute(keys.Path).Value}
		if b.Main.Value == "" {
			x.fail(keys.Main.or(keys.Path).or(Text{Origin: i.Origin}).Errorf("a binary has no main").Hintf("add main: ./PATH"))
		}
		b.Dir = i.Project.Abs(b.Main.Value)
		b.Name = ProgramName(b.Dir)
		switch {
		case b.Path == "":
			b.Path = path.Join(BinDir, b.Name)
		case strings.HasSuffix(b.Path, "/"):
			b.Path += b.Name
		}
		b.Path = path.Clean(b.Path)
		for _, name := range splitEach(keys.Capabilities...) {
			b.Capabilities |= x.capability(name)
		}
		for _, other := range list {
			if other.Path == b.Path || other.Name == b.Name && other.Dir != b.Dir {
				x.fail(b.Main.Errorf("%s and %s have the same name or path", other.Main.Value, b.Main.Value).
					Hintf("the binaries of one image need names and paths of their own"))
			}
		}
		list = append(list, b)
	}
	return list
}

func (i *Image) copy(x *substituter, keys FileKeys[Text]) Copy {
	c := Copy{
		From: x.from(keys.From), To: x.strict(keys.To).Value, HasMode: keys.Mode.IsSet(),
		Owner: x.strict(keys.Owner), Exclude: lists.Map(keys.Exclude, x.strict),
	}
	at := keys.From.or(keys.To).or(Text{Origin: i.Origin})
	c.Origin = at.Origin
	switch {
	case c.To == "":
		x.fail(at.Errorf("an item of files needs to").Hintf("write {from: PATH, to: /PATH}, or {to: /PATH} for an empty directory"))
	case c.From.IsSet() && c.From.Value == "":
		x.fail(at.Errorf("from is empty").Hintf("name a file or a folder, or leave from out for an empty directory"))
	case c.Owner.IsSet() && c.Owner.Value == "":
		x.fail(c.Owner.Errorf("owner is empty").Hintf("give USER or USER:GROUP, or remove it"))
	case !c.From.IsSet() && len(c.Exclude) > 0:
		x.fail(c.Exclude[0].Errorf("exclude has no from to apply to").Hintf("add from, or remove exclude"))
	}
	if c.HasMode {
		mode, err := strconv.ParseUint(strings.TrimPrefix(keys.Mode.Value, "0o"), 8, 12)
		c.Mode = int64(mode)
		if err != nil {
			x.fail(keys.Mode.Errorf("mode %q is not octal permissions", keys.Mode.Value).Hintf(`write it like "0755"`))
		}
	}
	return c
}

func (x *substituter) absolute(t Text) Text {
	t = x.strict(t)
	if t.Value != "" && !path.IsAbs(t.Value) {
		x.fail(t.Errorf("%q is not an absolute path", t.Value).Hintf("a path in the image starts with /"))
	}
	return t
}

func (x *substituter) volume(t Text) Text {
	if strings.Contains(t.Value, ":") {
		x.fail(t.Errorf("%q is a mount, which an image cannot hold", t.Value).Hintf("write only the path in the image, as in /data"))
	}
	return x.absolute(t)
}

// from refuses **, which would match as * does and so miss files.
func (x *substituter) from(t Text) Text {
	if strings.Contains(t.Value, "**") {
		x.fail(t.Errorf("%s: ** does not reach into folders here", t.Value).
			Hintf("name the folder, and leave files out with exclude; or write * for one level"))
	}
	return x.strict(t)
}

func (x *substituter) signal(t Text) string {
	name := strings.ToUpper(t.Value)
	if name != "" && !oci.IsSignal(name) {
		x.fail(t.Errorf("%q is not a signal", t.Value).Hintf("write a name such as SIGTERM, or a number"))
	}
	return name
}

func (x *substituter) capability(t Text) uint64 {
	set := capability.Of(t.Value)
	if set == 0 {
		name := strings.TrimPrefix(strings.ToLower(t.Value), "cap_")
		x.fail(t.Errorf("unknown capability %q", t.Value).Hintf("did you mean cap_%s?", fault.Nearest(name, capability.Known())))
	}
	return uint64(set)
}
