package config

// A Scalar is one value of a key: a Text where it was read from a file, and a
// string where a program gives it.
type Scalar interface{ Text | string }

// A File is image.yaml or defaults.yaml as written.
type File = Keys[Text]

// Keys is all that can be said of an image. Its struct tags are the one list of
// keys: the decoder and the editors' schema both read them. A field marked
// short is the one that a bare value sets.
type Keys[T Scalar] struct {
	Name         T                       `key:"name" doc:"The image's name in a registry. Default: its folder's."`
	Registry     []T                     `key:"registry" doc:"Where to publish: one or more of host/path and oci:DIR."`
	Version      *VersionKeys[T]         `key:"version" doc:"Where the version comes from: describe, or a file."`
	Tag          T                       `key:"tag" doc:"The default of TAG, such as v${VERSION}."`
	TagSuffix    T                       `key:"tagSuffix" doc:"Added to every tag, so that variants can share a name."`
	ExtraTags    []T                     `key:"extraTags" doc:"More tags for every index, such as ${BRANCH}. They may move."`
	Aliases      []T                     `key:"aliases" doc:"Other names by which manifests know this image, for render."`
	Arch         []T                     `key:"arch" doc:"Architectures. Default: amd64 and arm64. With dist, [] means no image."`
	ArchNaming   T                       `key:"archNaming" enum:"repo,tag,none" doc:"NAME-ARCH:TAG, NAME:TAG-ARCH or only in the index."`
	Base         *BaseKeys[T]            `key:"base" doc:"static, scratch, an image reference, or a Dockerfile."`
	ArchBase     map[string]*BaseKeys[T] `key:"archBase" doc:"Another base, by architecture."`
	Binaries     []BinaryKeys[T]         `key:"binaries" doc:"The Go programs in the image."`
	Build        BuildKeys[T]            `key:"build" doc:"How to compile."`
	Before       [][]T                   `key:"before" doc:"Commands to run before anything is read or compiled, each a list of words."`
	Files        []FileKeys[T]           `key:"files" doc:"Files and folders to add, as a Dockerfile's COPY would."`
	Entrypoint   []T                     `key:"entrypoint" doc:"The program to start, and its fixed arguments. Default: a lone binary."`
	Cmd          []T                     `key:"cmd" doc:"Arguments that a user may replace."`
	Env          map[string]T            `key:"env" doc:"Environment variables, added to the base's."`
	User         T                       `key:"user" doc:"USER or USER:GROUP. Names are stored as numbers."`
	Workdir      T                       `key:"workdir" doc:"The working directory."`
	Ports        []T                     `key:"ports" doc:"Exposed ports, such as 8080 or 53/udp."`
	Volumes      []T                     `key:"volumes" doc:"Directories that hold data."`
	StopSignal   T                       `key:"stopSignal" doc:"The signal that stops the container."`
	Labels       map[string]T            `key:"labels" doc:"Labels, added to the base's and the standard ones."`
	Licenses     T                       `key:"licenses" doc:"A directory in the image for the licence files of every linked module."`
	Smoke        *SmokeKeys[T]           `key:"smoke" doc:"Start each architecture's image before it is tagged."`
	TagPrefix    T                       `key:"tagPrefix" doc:"What this image's git tags have in front of the version."`
	FloatingTags []T                     `key:"floatingTags" doc:"Tags for the newest release, such as latest or ${MAJOR}.${MINOR}."`
	Attest       []T                     `key:"attest" enum:"sbom,provenance" doc:"Attestations to attach to each image."`
	Sign         *SignKeys[T]            `key:"sign" doc:"Sign with cosign."`
	Dist         []T                     `key:"dist" doc:"The OS/ARCH pairs that the dist target builds."`
	DistName     T                       `key:"distName" doc:"A download's name, less .tar.gz. Default: ${NAME}-${OS}-${ARCH}${EXT}."`
	DistSpelling map[string]T            `key:"distSpelling" doc:"How ${OS} and ${ARCH} are spelt in distName, as in amd64: x86_64."`
	DistArchive  *ArchiveKeys[T]         `key:"distArchive" doc:"Put each system's binaries in an archive."`
	Test         TestKeys[T]             `key:"test" doc:"How testUnit runs."`
	Review       []T                     `key:"review" doc:"What has yet to be checked. The image is not published until this is removed."`
}

// VersionKeys is the version key.
type VersionKeys[T Scalar] struct {
	From    T `short:"only"` // describe
	File    T `key:"file" doc:"The file that holds the version."`
	Pattern T `key:"pattern" doc:"A regular expression whose one group is the version. Default: the file's one line."`
}

// ArchiveKeys is the distArchive key.
type ArchiveKeys[T Scalar] struct {
	Files   []T `key:"files" doc:"Files, folders and patterns to add. Each keeps its path from the project root."`
	Exclude []T `key:"exclude" doc:"Patterns of what to leave out of the folders in files."`
	Folder  T   `key:"folder" doc:"A folder in the archive that holds everything. Default: none."`
	Format  T   `key:"format" enum:"tar.gz,tgz,zip" doc:"One format for every system. Default: zip for Windows, else tar.gz."`
}

// TestKeys is the test key.
type TestKeys[T Scalar] struct {
	Flags []T `key:"flags" doc:"More flags for go test, such as -race."`
}

// BaseKeys is the base key.
type BaseKeys[T Scalar] struct {
	Ref        T            `short:"only"`
	Dockerfile T            `key:"dockerfile" doc:"The Dockerfile that builds the base."`
	Context    T            `key:"context" doc:"The build context. Default: the Dockerfile's folder."`
	Target     T            `key:"target" doc:"The stage to build. Default: the last."`
	Args       map[string]T `key:"args" doc:"Build arguments."`
}

// BinaryKeys is one entry of binaries.
type BinaryKeys[T Scalar] struct {
	Main         T   `key:"main" short:"also" doc:"The main package's folder."`
	Path         T   `key:"path" doc:"Its path in the image. Default: /usr/local/bin/NAME."`
	Capabilities []T `key:"capabilities" doc:"File capabilities, such as cap_net_bind_service."`
}

// BuildKeys is the build key.
type BuildKeys[T Scalar] struct {
	Go      T                       `key:"go" doc:"The toolchain to compile with, such as go1.26.8."`
	LDFlags T                       `key:"ldflags" doc:"Linker flags. Default: -s -w."`
	Tags    []T                     `key:"tags" doc:"Build tags."`
	Flags   []T                     `key:"flags" doc:"More flags for go build."`
	Env     map[string]T            `key:"env" doc:"The compiler's environment."`
	ArchEnv map[string]map[string]T `key:"archEnv" doc:"The compiler's environment, by architecture."`
	Vars    map[string]T            `key:"vars" doc:"String variables to set, as PACKAGE.NAME: VALUE."`
}

// FileKeys is one entry of files.
type FileKeys[T Scalar] struct {
	From    T   `key:"from" doc:"A file, a folder or a pattern, relative to the project root. Without it, to is an empty directory."`
	To      T   `key:"to" doc:"Its path in the image. A final / means into that directory."`
	Mode    T   `key:"mode" doc:"Octal permissions for the files. Default: 0755 if executable, else 0644."`
	Owner   T   `key:"owner" doc:"USER or USER:GROUP, as names or numbers. Default: root."`
	Exclude []T `key:"exclude" doc:"Patterns of what to leave out of a folder, such as *.map or docs/drafts."`
}

// SignKeys is the sign key.
type SignKeys[T Scalar] struct {
	Args []T `key:"args" doc:"Arguments for cosign sign."`
}

// SmokeKeys is the smoke key.
type SmokeKeys[T Scalar] struct {
	Args   []T `key:"args" doc:"Arguments for the entrypoint, in place of cmd."`
	Expect T   `key:"expect" doc:"Text that the program must print."`
}
