package dryrun

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/multimage-build/multimage/internal/adopt/fact"
	"github.com/multimage-build/multimage/internal/oci/platform"
)

func (c *Call) editFiles(ctx context.Context, name string) int {
	words := ParseFlags(c.Args[1:], "m o g").Words
	switch {
	case name == "mkdir" || name == "install" && slices.Contains(c.Args, "-d"):
		for _, word := range words {
			c.Disk.MakeDir(c.Abs(word))
		}
	case name == "touch":
		for _, word := range words {
			if !c.Disk.Exists(c.Abs(word)) {
				c.Disk.Write(c.Abs(word), fact.File{})
			}
		}
	case name == "rm":
		for _, word := range words {
			if word != "" {
				c.Disk.remove(c.Abs(word))
			}
		}
	case len(words) < 2:
	case name == "chmod":
		for _, word := range words[1:] {
			if file, found := c.Disk.Read(c.Abs(word)); found && makesExecutable.MatchString(words[0]) && file.Source != "" {
				file.Executable = true
				c.Disk.Write(c.Abs(word), file)
			}
		}
	case name == "setcap":
		granted := capabilities.FindStringSubmatch(words[0])
		if file := c.Disk.Files[c.Real(words[1])]; file.Program != nil && granted != nil {
			file.Capabilities = Split(strings.ToLower(granted[1]))
			c.Disk.Write(c.Abs(words[1]), file)
		} else {
			return c.foreign(ctx)
		}
	default:
		last := words[len(words)-1]
		for _, from := range words[:len(words)-1] {
			to := c.Abs(last)
			if c.Disk.IsDir(to) || strings.HasSuffix(last, "/") || CommonFolder.MatchString(to) {
				to = path.Join(to, path.Base(from))
			}
			if name == "ln" && !isAbs(from) && c.Disk.Exists(path.Join(path.Dir(to), from)) {
				from = path.Join(path.Dir(to), from)
			}
			if !c.Disk.Exists(c.Abs(from)) && path.Base(from) == "*" {
				c.Foreign = append(c.Foreign, CopyOf(c.Place, c.Real(from), c.Abs(last)))
			} else if !c.Disk.Exists(c.Abs(from)) {
				c.Foreign = append(c.Foreign, CopyOf(c.Place, c.Real(from), to))
			}
			c.Disk.Copy(c.Disk, c.Abs(from), to)
			if _, within := Below(c.Abs(from), to); name == "mv" && !within {
				c.Disk.remove(c.Abs(from))
			}
		}
	}
	return 0
}

var makesExecutable = regexp.MustCompile(`^([ugoa]*\+r?w?x|0?[57][0-7]{2})$`)

// CommonFolder matches the folders that every base is taken to have.
var CommonFolder = regexp.MustCompile(`^(/|(/usr(/local)?)?/(s?bin|lib|share)|/(etc|opt|srv|tmp|var|home(/nonroot)?|root))$`)

// describeMachine answers the commands that only ask where and when they run.
func (c *Call) describeMachine(ctx context.Context, name string) int {
	words := ParseFlags(c.Args[1:], "").Words
	first := cmp.Or(append(words, "")[0], ".")
	switch name {
	case "echo":
		return c.Println(strings.Join(c.Args[1:], " "))
	case "printenv":
		if value, set := c.Env[first]; set {
			return c.Println(value)
		}
		return 1
	case "date":
		return c.date()
	case "which":
		return c.Println(path.Join("/usr/bin", first))
	case "dirname":
		return c.Println(path.Dir(strings.TrimSuffix(first, "/")))
	case "basename":
		return c.Println(strings.TrimSuffix(path.Base(first), append(words, "", "")[1]))
	case "realpath", "readlink":
		return c.Println(c.Abs(first))
	case "mktemp":
		temporary := "/tmp/tmp." + strconv.Itoa(len(c.Disk.Files))
		c.Disk.Write(temporary, fact.File{IsDir: slices.Contains(c.Args, "-d")})
		return c.Println(temporary)
	case "nproc":
		return c.Println("1")
	case "id":
		return c.Println(c.Unknown())
	case "seq":
		return c.seq()
	case "ls":
		return c.list(words)
	case "find":
		return c.find()
	case "xx-info":
		arch, _ := platform.Parse(cmp.Or(c.Arch, "amd64"))
		return c.Println(cmp.Or(Env{"os": "linux", "arch": arch.GoArch}[first], c.Unknown()))
	case "uname", "arch":
		return c.uname(name)
	}
	if isSilent(name) {
		if slices.ContainsFunc(c.Args, asksTool.MatchString) {
			return c.Println(c.Unknown())
		}
		return 0
	}
	return c.foreign(ctx)
}

var asksTool = regexp.MustCompile(`^--(print|version$)`)

func (c *Call) uname(name string) int {
	switch flags := strings.Join(c.Args[1:], " "); {
	case name == "arch" || named("-m -p --machine --processor")(flags):
		return c.Println(strings.NewReplacer("amd64", "x86_64", "arm64", "aarch64").Replace(cmp.Or(c.Arch, "amd64")))
	case flags == "" || named("-s --kernel-name")(flags):
		return c.Println("Linux")
	}
	return c.Println(c.Unknown())
}

// seq follows seq LAST and seq FIRST LAST.
func (c *Call) seq() int {
	bounds := append([]string{"1"}, c.Args[1:]...)
	if len(bounds) != 2 && len(bounds) != 3 {
		return c.Println(c.Unknown())
	}
	first, firstErr := strconv.Atoi(bounds[len(bounds)-2])
	last, lastErr := strconv.Atoi(bounds[len(bounds)-1])
	if firstErr != nil || lastErr != nil || first < 0 || last > maxCounted {
		return c.Println(c.Unknown())
	}
	for n := first; n <= last; n++ {
		c.Println(strconv.Itoa(n))
	}
	return 0
}

// maxCounted is the longest count that is followed. A longer one is for waiting.
const maxCounted = 10

func (c *Call) list(words []string) int {
	if len(words) == 0 {
		words = []string{"."}
	}
	for _, word := range words {
		if !c.Disk.IsDir(c.Abs(word)) || slices.Contains(c.Args, "-d") {
			c.Println(word)
			continue
		}
		for _, entry := range c.Disk.List(c.Abs(word)) {
			if !strings.HasPrefix(entry.Name(), ".") {
				c.Println(entry.Name())
			}
		}
	}
	return 0
}

// find follows a search by name, path, type and depth. One for Go files is for a rule's prerequisites, which do not matter.
func (c *Call) find() int {
	if strings.Contains(strings.Join(c.Args, " "), ".go") {
		return 0
	}
	first := slices.IndexFunc(c.Args, func(word string) bool { return strings.HasPrefix(word, "-") || word == "!" })
	if first != 2 {
		return c.Println(c.Unknown())
	}
	tests := slices.DeleteFunc(slices.Clone(c.Args[first:]), func(word string) bool { return word == "-print" })
	type entry struct {
		name  string
		depth int
	}
	var found []string
	for queue := []entry{{strings.TrimSuffix(c.Args[1], "/"), 0}}; len(queue) > 0; queue = queue[1:] {
		one := queue[0]
		passes, understood := c.passes(tests, one.name, one.depth)
		if !understood || len(queue) > maxFound {
			return c.Println(c.Unknown())
		}
		if passes {
			found = append(found, one.name)
		}
		for _, child := range c.Disk.List(c.Abs(one.name)) {
			if child.Name() != ".git" && ParseFlags(tests, "maxdepth").Last("maxdepth") != strconv.Itoa(one.depth) && one.depth < maxDepth {
				queue = append(queue, entry{one.name + "/" + child.Name(), one.depth + 1})
			}
		}
	}
	return c.Println(found...)
}

const maxFound = 2_000

// passes reports whether a path passes each of find's tests, and whether all of them are understood.
func (c *Call) passes(tests []string, name string, depth int) (passes, understood bool) {
	passes = true
	for len(tests) > 1 {
		negated := tests[0] == "!" || tests[0] == "-not"
		if negated && len(tests) > 2 {
			tests = tests[1:]
		}
		holds := true
		switch tests[0] {
		case "-name":
			holds, _ = path.Match(tests[1], path.Base(name))
		case "-path", "-wholename":
			holds, _ = path.Match(strings.ReplaceAll(tests[1], "/", " "), strings.ReplaceAll(name, "/", " "))
		case "-type":
			holds = c.Disk.IsDir(c.Abs(name)) == (tests[1] == "d")
		case "-mindepth":
			least, _ := strconv.Atoi(tests[1])
			holds = depth >= least
		case "-maxdepth":
		default:
			return false, false
		}
		passes, tests = passes && holds != negated, tests[2:]
	}
	return passes, len(tests) == 0
}

var dateFormat = strings.NewReplacer("%Y", "2091", "%m", "11", "%d", "23", "%H", "04", "%M", "56", "%S", "07",
	"%F", "2091-11-23", "%T", "04:56:07", "%z", "+0000", "%:z", "+00:00", "%Z", "UTC", "%s", fact.Epoch,
	"%I", "04", "%p", "AM", "%B", "November",
	"%y", "91", "%b", "Nov", "%a", "Fri", "%e", "23", "%R", "04:56", "%N", "000000000", "%3N", "000")

func (c *Call) date() int {
	given := strings.TrimPrefix(ParseFlags(c.Args[1:], "d date").Last("d", "date"), "@")
	if given != "" && given != "now" && !fact.HasStandIn(given) && !fact.IsMarker(given) { // it is not the release's
		return c.Println(c.Unknown())
	}
	format := "%FT%TZ"
	for _, word := range c.Args[1:] {
		if rest, ok := strings.CutPrefix(word, "+"); ok {
			format = rest
		}
	}
	if text := dateFormat.Replace(format); !strings.Contains(text, "%") {
		return c.Println(text)
	}
	return c.Println(c.Unknown())
}
