package kube

import (
	"regexp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/oci"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

// What may stand before a name.
const (
	KoPrefix     = "ko://"     // of a main package, which ko turns into an image
	DockerPrefix = "docker://" // as skopeo's arguments have it
)

// No reference, and no name of a key, is longer.
const maxWordLength = 512

const (
	doubtPlaceholder = "it is filled in later"
	doubtInText      = "it is in a script, or in text that cannot be read as YAML"
	doubtOutput      = "it may be an image that is yet to be built"
	doubtPolicy      = "a policy names it, perhaps only to match it"
	doubtUnnamed     = "it looks like an image, but nothing says that it is one"
)

// A shape is what a word shows by itself.
type shape struct {
	valid  bool // it could be an image reference
	hosted bool // it names its registry
	tagged bool // it has a tag or a digest
	// telling means that little but an image is written so. A host with a port
	// is not, nor a label, a URL or an API group.
	telling bool
}

var (
	versionTag = regexp.MustCompile(`^(latest$|v?\d+\.\d+)`)
	wordTag    = regexp.MustCompile(`^[a-z]|^\d+[a-z.-]`)
	// A host's last part is no number, unless it is an address. That keeps out 1.5/s:2.
	registryHost = regexp.MustCompile(`^(localhost|.*\.[a-z][a-z0-9-]+|\d+(\.\d+){3}|.*:\d+)$`)
	// Labels, taints and resources have these prefixes, or a taint's effect as a tag.
	labelLike = regexp.MustCompile(`^[^/]*\bkubernetes\.io/|:(Prefer)?No(Schedule|Execute)$|^[^/]+/gpu:\d+$`)
	fileLike  = regexp.MustCompile(`(?i)\.(png|jpe?g|gif|svg|ico|webp|iso|qcow2|ya?ml|json|tar|gz|go|sh|py|txt)(:\d+)?$`)
)

func shapeOf(word string) shape {
	if strings.HasPrefix(word, KoPrefix) {
		return shape{telling: true}
	}
	word = strings.TrimPrefix(word, DockerPrefix)
	if len(word) > maxWordLength || strings.Contains(word, "://") || strings.ContainsAny(word, " \n") || fileLike.MatchString(word) {
		return shape{}
	}
	ref, err := oci.ParseRef(word)
	if err != nil || labelLike.MatchString(word) {
		return shape{}
	}
	first, _, hasSlash := strings.Cut(word, "/")
	s := shape{valid: true, hosted: ref.Repo.Dir != "" || hasSlash && registryHost.MatchString(first)}
	hasTag := ref.Tag != "" && strings.Contains(word[strings.LastIndex(word, "/")+1:], ":")
	s.tagged = hasTag || ref.Digest.Hex != ""
	s.telling = ref.Digest.Hex != "" || hasTag && (s.hosted || hasSlash && wordTag.MatchString(ref.Tag))
	return s
}

// isVersioned reports whether word is like golang:1.26, and not like redis:6379.
func isVersioned(word string) bool {
	name, tag, _ := strings.Cut(word, ":")
	return versionTag.MatchString(tag) && name[0] >= 'a' && !strings.HasSuffix(name, "version")
}

// HasPlaceholder reports whether Kubernetes, a pipeline or a template would replace part of s.
func HasPlaceholder(s string) bool {
	return strings.Contains(s, "$(") || strings.Contains(s, "${") || strings.Contains(s, "{{") || strings.HasPrefix(s, "$")
}

var nameWord = regexp.MustCompile(`[A-Z]?[a-z][a-z0-9]*|[A-Z0-9]+`)

// wordsOf splits helperImage, cephCSIImage, HELPER_IMAGE and --helper-image alike.
func wordsOf(name string) []string {
	return lists.Map(nameWord.FindAllString(strings.ReplaceAll(name, "Image", " Image"), -1), strings.ToLower)
}

// mentionsImage reports whether name has anything to do with an image.
func mentionsImage(name string) bool {
	name = strings.ToLower(name)
	return strings.Contains(name, "image") || strings.HasSuffix(name, "img")
}

var imageName = regexp.MustCompile(`(images?|\bimg)( (name|ref|reference|url|uri|override))?( ?\d+)*$|\brelated image `)

// namesImage reports whether what is called name is an image, and not its pull
// policy or its registry.
func namesImage(name string) bool {
	return mentionsImage(name) && imageName.MatchString(strings.Join(wordsOf(name), " "))
}

// settingDoubt judges an image that is called name.
func settingDoubt(name, image string) string {
	s := shapeOf(image)
	switch {
	case HasPlaceholder(image) || strings.HasPrefix(image, KoPrefix):
		return doubtPlaceholder
	case !s.tagged && s.hosted:
		return "it has no tag, which may be set elsewhere"
	case !s.tagged:
		return "with no registry and no tag, it may be another kind of image"
	case slices.ContainsFunc(wordsOf(name), isPlatform):
		return "by its name it is for one kind of node"
	}
	return ""
}

func isPlatform(word string) bool {
	_, err := platform.Parse(word)
	return err == nil || slices.Contains([]string{"win", "windows", "x86"}, word)
}

var (
	notAName = regexp.MustCompile(`^(?i:true|false|yes|no|on|off|none|null|auto|default|[\d.]+)$`)
	// nearReference leaves out URLs, paths and lists.
	nearReference = regexp.MustCompile(`^\w[\w.-]*([:/@][\w.+-]+)+:?$`)
)

// judgeWord says whether a word that is called name is a mention, and with what
// doubt. A word alone is a whole value, and not one among others in some text.
func judgeWord(name, word string, alone bool) (doubt string, ok bool) {
	mayBeBareName := alone && mentionsImage(name)
	if !mayBeBareName && !strings.ContainsAny(word, ":/") {
		return "", false
	}
	s, named := shapeOf(word), namesImage(name)
	switch {
	case named && alone && (s.valid && !notAName.MatchString(word) || s.telling || HasPlaceholder(word)):
		return settingDoubt(name, word), true
	case named && alone && !s.valid && nearReference.MatchString(word) && !fileLike.MatchString(word):
		return "it is not a valid image reference", true
	case named && (s.tagged || s.hosted):
		return doubtInText, true
	case s.telling, s.tagged && (alone || mentionsImage(name)) && isVersioned(word):
		return doubtUnnamed, true
	}
	return "", false
}
