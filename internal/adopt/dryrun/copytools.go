package dryrun

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/fact"
)

// toolFlags are the flags of the copying programs that take a value.
const toolFlags = "platforms platform template target tags tag t manifest m ref username password src-creds dest-creds " +
	"authfile src-authfile dest-authfile retry-times jobs j format digestfile override-arch override-os multi-arch additional-tag"

const unreadIndex = "`%s` is not read; assumed that its index joins the images that were built"

// registryTool answers the programs that build, copy and join images with no daemon.
func (c *Call) registryTool(name string) int {
	flags := ParseFlags(c.Args[1:], toolFlags)
	words := flags.Words
	switch {
	case name == "executor": // kaniko
		c.build(parseFlags(c.Args[1:], func(name string) bool { return !isBuildSwitch(name) }, false))
	case slices.Contains(words, "from-args"):
		var parts []string
		for _, name := range Split(flags.Last("platforms")) {
			system := append(strings.Split(name, "/"), "", "")
			parts = append(parts, strings.NewReplacer("OS", system[0], "ARCH", system[1], "VARIANT",
				system[2]).Replace(flags.Last("template")))
		}
		repository, _ := SplitRef(flags.Last("target"))
		c.Join(flags.Last("target"), parts, true)
		for _, tag := range Split(flags.Last("tags")) {
			c.Join(repository+":"+tag, parts, true)
		}
	case slices.Contains(words, "from-spec"):
		c.Gapf(c.At, unreadIndex, c)
	case len(words) >= 3 && named("copy cp push")(words[len(words)-3]):
		c.copyImage(words[len(words)-2], words[len(words)-1], true)
	case len(words) == 4 && words[1] == "import":
		c.copyImage("oci-archive:"+words[3], words[2], true)
	case len(words) >= 3 && words[0] == "tag":
		repository, _ := SplitRef(words[1])
		for _, tag := range words[2:] {
			c.copyImage(words[1], repository+":"+tag, true)
		}
	case len(words) > 1 && words[0] == "index" && flags.Has("m", "manifest", "ref"):
		ref := cmp.Or(flags.Last("t", "tag"), words[len(words)-1])
		c.Join(ref, flags.All("m", "manifest", "ref"), true)
		return c.Println(ref + "@sha256:" + c.Unknown())
	case slices.ContainsFunc(words, named("sync copy cp append mutate")):
		c.Opaquef(c.At, "`%s` is not read", c)
	case slices.Contains(words, "index"):
		c.Gapf(c.At, unreadIndex, c)
	case len(words) > 1 && named("inspect manifest digest")(words[0]) && !c.captured && c.source(words[len(words)-1]) == nil:
		return 1 // it is not published yet
	default:
		return c.Println(c.Unknown())
	}
	return 0
}

// gcloud follows its two commands that give an image more tags.
func (c *Call) gcloud(ctx context.Context) int {
	line := strings.Join(ParseFlags(c.Args[1:], "project").Words, " ")
	for _, verb := range []string{"container images add-tag ", "artifacts docker tags add "} {
		if _, rest, found := strings.Cut(line, verb); found {
			from, targets, _ := strings.Cut(rest, " ")
			for to := range strings.FieldsSeq(targets) {
				c.copyImage(from, to, true)
			}
			return 0
		}
	}
	if strings.Contains(line, "builds submit") {
		c.Opaquef(c.At, "`%s` is not read", c)
	}
	return c.foreign(ctx)
}

// namesNewTag reports whether a word is a tag that nothing has written, in a repository that the release pushes to.
func (m *Machine) namesNewTag(word string) bool {
	repository, tag := SplitRef(FullRef(word))
	isSibling := func(image *fact.Image) bool { return image.Pushed && image.IsIn(repository) }
	return strings.HasSuffix(word, ":"+tag) && !fact.Marker.MatchString(tag) && m.image(word) == nil &&
		slices.ContainsFunc(m.Images, isSibling)
}
