package oci

import (
	"net"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/fault"
)

// DockerHub is the host of references that name none.
const DockerHub = "docker.io"

const (
	layoutPrefix  = "oci:"
	maxNameLength = 255
	maxTagLength  = 128
)

// The grammars of the distribution specification. go-containerregistry's name
// package checks only characters and length, and lets through what registries refuse.
var (
	hostPattern = regexp.MustCompile(`^(\[[0-9a-f:.]+\]|[a-z0-9]([a-z0-9.-]*[a-z0-9])?)(:[0-9]{1,5})?$`)
	partPattern = regexp.MustCompile(`^[a-z0-9]+((\.|_|__|-+)[a-z0-9]+)*$`)
	tagPattern  = regexp.MustCompile(`^\w[\w.-]*$`)
)

// A Location is a repository, or a place that holds repositories: a path in a
// registry, or a directory.
type Location struct {
	Host, Path string // in a registry
	Dir        string // on disk
}

// ParseLocation reads host/path or oci:DIR. It never assumes Docker Hub.
func ParseLocation(s string) (Location, error) {
	s = strings.TrimSpace(s)
	if dir, ok := cutLayout(s); ok {
		return layoutAt(dir)
	}
	if strings.Contains(s, "@") {
		// The value is not repeated: it may hold a password.
		return Location{}, fault.Usage.Errorf("a registry holds no credentials and no digest, but this one has an @").
			Hintf("write host/path, and log in with docker login or podman login")
	}
	if err := checkNotPath(s); err != nil {
		return Location{}, err
	}
	plain := strings.TrimRight(trimScheme(strings.ToLower(s)), "/")
	host, rest, _ := strings.Cut(plain, "/")
	if !isHost(host) {
		return Location{}, fault.Usage.Errorf("registry %q names no host", s).
			Hintf("write the host too, as in ghcr.io/%s or docker.io/%[1]s, or oci:DIR for a folder", plain)
	}
	l := Location{Host: canonicalHost(host), Path: rest}
	if l.Host == DockerHub && rest == "" {
		return Location{}, fault.Usage.Errorf("registry %q names no account", s).Hintf("write docker.io/ACCOUNT")
	}
	return l, l.Check()
}

func cutLayout(s string) (dir string, ok bool) {
	if len(s) >= len(layoutPrefix) && strings.EqualFold(s[:len(layoutPrefix)], layoutPrefix) {
		return s[len(layoutPrefix):], true
	}
	return "", false
}

func layoutAt(dir string) (Location, error) {
	if strings.HasPrefix(dir, "//") && !strings.HasPrefix(dir, "///") {
		// Helm and Flux write a registry so. The value is not repeated: it may hold a password.
		return Location{}, fault.Usage.Errorf("oci:// could mean a registry or a folder").
			Hintf("write host/path for a registry, or oci:DIR for a folder")
	}
	if dir == "" || strings.HasPrefix(dir, "~") || strings.ContainsAny(dir, "\r\n") {
		return Location{}, fault.Usage.Errorf("%q names no folder", layoutPrefix+dir).
			Hintf("write the path in full, as in oci:_output/registry; ~ is not expanded")
	}
	return Location{Dir: filepath.Clean(dir)}, nil
}

// checkNotPath recognises a folder that was written without its prefix.
func checkNotPath(s string) error {
	if strings.HasPrefix(s, ".") || strings.HasPrefix(s, "/") {
		return fault.Usage.Errorf("%q is a path, and not in a registry", s).Hintf("write %s%s for a folder", layoutPrefix, s)
	}
	return nil
}

func trimScheme(s string) string {
	for _, scheme := range []string{"https://", "http://", "docker://"} {
		s = strings.TrimPrefix(s, scheme)
	}
	return s
}

func isHost(s string) bool { return s == "localhost" || strings.ContainsAny(s, ".:") }

func canonicalHost(host string) string {
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		return DockerHub
	}
	return host
}

// Check reports a name that a registry would refuse.
func (l Location) Check() error {
	if l.Dir != "" {
		return nil
	}
	if !hostPattern.MatchString(l.Host) {
		return fault.Usage.Errorf("%q is not a registry host", l.Host).Hintf("write host or host:port")
	}
	if len(l.String()) > maxNameLength {
		return fault.Usage.Errorf("repository name %.40s... is longer than %d characters", l, maxNameLength).
			Hintf("shorten the registry's path or the image's name")
	}
	if l.Path == "" {
		return nil
	}
	for part := range strings.SplitSeq(l.Path, "/") {
		if err := CheckName(part); err != nil {
			return err
		}
	}
	return nil
}

// CheckName reports whether name can be one part of a repository's path.
func CheckName(name string) error {
	if partPattern.MatchString(name) {
		return nil
	}
	return fault.Usage.Errorf("%q cannot be part of a repository name", name).
		Hintf("use lower-case letters and digits, joined by one of . _ -")
}

// CheckTag reports a tag that a registry would refuse.
func CheckTag(tag string) error {
	if len(tag) <= maxTagLength && tagPattern.MatchString(tag) {
		return nil
	}
	return fault.Usage.Errorf("%.140q is not a valid tag", tag).
		Hintf("use up to %d letters, digits and . _ - with no . or - in front", maxTagLength)
}

// Join returns the repository called name inside l.
func (l Location) Join(name string) Location {
	if l.Dir != "" {
		return Location{Dir: filepath.Join(l.Dir, name)}
	}
	return Location{Host: l.Host, Path: path.Join(l.Path, name)}
}

// Tag returns the reference to a tag of repository l.
func (l Location) Tag(tag string) Ref { return Ref{Repo: l, Tag: tag} }

// Name words a tag or a digest of repository l, for a message.
func (l Location) Name(key string) string {
	if strings.Contains(key, ":") {
		return l.String() + "@" + key
	}
	return l.Tag(key).String()
}

// IsZero reports whether l names nothing.
func (l Location) IsZero() bool { return l == Location{} }

func (l Location) String() string {
	if l.Dir != "" {
		return layoutPrefix + filepath.ToSlash(l.Dir)
	}
	return path.Join(l.Host, l.Path)
}

// Hostname returns host without its port.
func Hostname(host string) string {
	if name, _, err := net.SplitHostPort(host); err == nil {
		return name
	}
	return strings.Trim(host, "[]")
}

// A Ref names a manifest by tag, by digest or by both. In a layout it may have
// neither, which means the layout's only image.
type Ref struct {
	Repo   Location
	Tag    string
	Digest v1.Hash
}

// ParseRef reads an image reference as Docker does, so one with no host is on
// Docker Hub. It also reads oci:DIR, with an optional :TAG or @DIGEST.
func ParseRef(s string) (Ref, error) {
	var ref Ref
	name := trimScheme(strings.TrimSpace(s))
	dir, onDisk := cutLayout(name)
	if onDisk {
		name = dir
	}
	if at := strings.LastIndex(name, "@"); at >= 0 && (!onDisk || !strings.ContainsAny(name[at:], `/\`)) {
		digest, err := v1.NewHash(strings.ToLower(name[at+1:]))
		if err != nil || (!onDisk && strings.Contains(name[:at], "@")) {
			// The value is not repeated: it may hold a password.
			return Ref{}, fault.Usage.Errorf("what follows the @ in an image reference is not a digest").
				Hintf("write NAME@sha256: and 64 hexadecimal digits; credentials come from docker login or podman login")
		}
		name, ref.Digest = name[:at], digest
	}
	if colon := strings.LastIndex(name, ":"); colon > strings.LastIndexAny(name, `/\`) {
		name, ref.Tag = name[:colon], name[colon+1:]
		if err := CheckTag(ref.Tag); err != nil {
			return Ref{}, err
		}
	}
	if onDisk {
		var err error
		ref.Repo, err = layoutAt(name)
		return ref, err
	}
	if err := checkNotPath(name); err != nil {
		return Ref{}, err
	}
	host, rest, found := strings.Cut(name, "/")
	host = strings.ToLower(host)
	if !found || !isHost(host) {
		host, rest = DockerHub, name
	}
	host = canonicalHost(host)
	if host == DockerHub && !strings.Contains(rest, "/") {
		rest = "library/" + rest
	}
	if rest == "" {
		return Ref{}, fault.Usage.Errorf("%q names no image", s).Hintf("write host/path:tag")
	}
	ref.Repo = Location{Host: host, Path: rest}
	if ref.Key() == "" {
		ref.Tag = "latest"
	}
	return ref, ref.Repo.Check()
}

// Key returns what to ask the repository for: the digest if there is one.
func (r Ref) Key() string {
	if r.Digest.Hex != "" {
		return r.Digest.String()
	}
	return r.Tag
}

// At returns r with its digest set.
func (r Ref) At(digest v1.Hash) Ref {
	r.Digest = digest
	return r
}

func (r Ref) String() string {
	s := r.Repo.String()
	if r.Tag != "" {
		s += ":" + r.Tag
	}
	if r.Digest.Hex != "" {
		s += "@" + r.Digest.String()
	}
	return s
}
