package check_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"pgregory.net/rapid"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/judge/check"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/oci/rootfs"
	"github.com/multimage-build/multimage/internal/test/harness"
)

func init() { harness.Seeded() }

type file = harness.File

var (
	arm64        = harness.Must(platform.Parse("arm64"))
	right, wrong = harness.ELF("arm64", ""), harness.ELF("amd64", "")
)

func listing(t testing.TB, files ...file) *rootfs.Listing {
	return harness.Must(rootfs.Read(t.Context(), bytes.NewReader(harness.Tar(files...))))
}

// verdict starts config on arm64, in an image of a few tools and the given files.
func verdict(t *testing.T, config v1.Config, files ...file) string {
	return podVerdict(t, config, nil, files...)
}

func podVerdict(t *testing.T, config v1.Config, pod *check.Pod, files ...file) string {
	base := listing(t,
		file{Name: "bin", Symlink: "usr/bin"}, file{Name: "usr/bin/sh", Content: right}, file{Name: "usr/bin/env", Content: right},
		file{Name: "usr/bin/tini", Content: right}, file{Name: "opt/right", Content: right}, file{Name: "usr/bin/wrong", Content: wrong},
		file{Name: "etc/passwd", Content: "root:x:0:0\napp:x:70:70\n", Mode: 0o644},
	)
	fs := rootfs.FS{rootfs.Known(base), rootfs.Known(listing(t, files...))}
	switch start, err := check.Process(t.Context(), arm64, check.Container{Config: config, Pod: pod}, fs); {
	case err != nil && (fault.CodeOf(err) != fault.Unfit || fault.HintOf(err) == ""):
		t.Errorf("%v is not a verdict with a hint", err)
		return ""
	case err != nil:
		return "unfit: " + err.Error()
	case start.Doubt != "":
		return "doubt: " + start.Doubt
	default:
		return "starts " + start.Program
	}
}

func want(t *testing.T, what, got, prefix string) {
	t.Helper()
	if !strings.HasPrefix(got, prefix) {
		t.Errorf("%s:\n got %s\nwant %s", what, got, prefix)
	}
}

func cmd(words ...string) v1.Config { return v1.Config{Cmd: words} }

func TestFindingTheProgram(t *testing.T) {
	t.Parallel()
	shadow := []file{{Name: "usr/local/bin/sh", Content: wrong, Mode: 0o644}, {Name: "usr/sbin/sh/"}}
	for _, c := range []struct {
		config v1.Config
		want   string
	}{
		{v1.Config{}, "doubt: it has neither"},
		{v1.Config{Entrypoint: []string{"/opt/right"}, Cmd: []string{"wrong"}}, "starts /opt/right"},
		{v1.Config{Entrypoint: []string{""}, Cmd: []string{"/opt/right"}}, "starts /opt/right"},
		{cmd("/bin/wrong"), "unfit: /usr/bin/wrong is built for amd64, not for arm64"},
		{cmd("sh"), "starts /usr/bin/sh"},
		{cmd("right"), `unfit: it starts "right", which is not on its PATH`},
		{cmd("/opt/right -v"), `unfit: it starts "/opt/right -v", which is not in the image`},
		{cmd("/opt/right/x"), `unfit: it starts "/opt/right/x", which is not in the image`},
		{cmd("/opt"), "unfit: /opt is not an executable file"},
		{cmd("/usr/local/bin/sh"), "unfit: /usr/local/bin/sh is not an executable file"},
		{v1.Config{Cmd: []string{"right"}, Env: []string{"PATH=/none", "PATH=/bin:/opt"}}, "starts /opt/right"},
		{v1.Config{Cmd: []string{"sh"}, Env: []string{"PATH=/opt"}}, `unfit: it starts "sh", which is not on its PATH (/opt)`},
		{v1.Config{Cmd: []string{"right"}, WorkingDir: "/opt"}, `unfit: it starts "right"`},
		{v1.Config{Cmd: []string{"./right"}, WorkingDir: "/opt"}, "starts /opt/right"},
		{v1.Config{Cmd: []string{"../bin/sh"}, WorkingDir: "/bin"}, "starts /usr/bin/sh"},
		{v1.Config{Cmd: []string{"../opt/right"}, WorkingDir: "/bin"}, `unfit: it starts "../opt/right"`},
		{v1.Config{Cmd: []string{"../opt/right"}, WorkingDir: "/new"}, "starts /opt/right"},
	} {
		want(t, fmt.Sprintf("%+v", c.config), verdict(t, c.config, shadow...), c.want)
	}
}

func TestWhatTheKernelMakesOfAFile(t *testing.T) {
	t.Parallel()
	libs := []file{{Name: "ld", Content: harness.ELF("arm64", "/ignored")}, {Name: "ld.sh", Content: "#!/bin/sh\n"}, {Name: "ld.data", Content: right, Mode: 0o644}}
	for content, prefix := range map[string]string{
		harness.ELF("s390x", ""):            "unfit: /app is built for s390x",
		right[:7] + "\x09" + right[8:]:      "unfit: /app is built for FreeBSD",
		right[:16] + "\x01" + right[17:]:    "unfit: /app is neither",
		right[:100]:                         "unfit: /app is a damaged or truncated executable",
		harness.ELF("arm64", "/ld"):         "starts /app",
		harness.ELF("arm64", "/lib/ld.so"):  "unfit: /app needs the loader /lib/ld.so",
		harness.ELF("arm64", "/bin/wrong"):  "unfit: /app is run by /bin/wrong: /usr/bin/wrong is built for amd64",
		harness.ELF("arm64", "/ld.sh"):      "unfit: /app is run by /ld.sh: /ld.sh is not a Linux executable",
		harness.ELF("arm64", "/ld.data"):    "unfit: /app is run by /ld.data: /ld.data is not an executable file",
		"":                                  "unfit: /app is neither",
		"MZ" + strings.Repeat("\x00", 99):   "unfit: /app is neither",
		"\ufeff#!/bin/sh\n":                 "unfit: /app is neither",
		"#!\n":                              "unfit: /app is neither",
		"#!/bin/sh":                         "starts /app",
		"#! \t/bin/sh\t-e \n":               "starts /app",
		"#!opt/right\n":                     "starts /app",
		"#!/bin/bash\n":                     "unfit: /app needs the interpreter /bin/bash",
		"#!/bin/sh\r\n":                     "unfit: /app has Windows line endings",
		"#!/bin/wrong\n":                    "unfit: /app is run by /bin/wrong: /usr/bin/wrong is built for amd64",
		"#!/usr/bin/env sh\n":               "starts /app",
		"#!/usr/bin/env sh\r\n":             "unfit: /app has Windows line endings",
		"#!/usr/bin/env wrong\n":            "unfit: /app is run by env: /usr/bin/wrong is built for amd64",
		"#!/usr/bin/env python3\n":          `unfit: /app is run by env: it starts "python3"`,
		"#!/usr/bin/env sh -e\n":            `unfit: /app is run by env: it starts "sh -e"`,
		"#!/usr/bin/env -S sh -e\n":         "starts /app",
		"#!/bin/env -S PATH=/opt right\n":   "starts /app",
		"#!/usr/bin/env -S -u HOME wrong\n": `doubt: what env starts after "-u"`,
		"#!/usr/bin/env /app\n":             "doubt: more than 8 programs",
	} {
		want(t, fmt.Sprintf("%q", content), verdict(t, cmd("/app"), append(libs, file{Name: "app", Content: content})...), prefix)
	}
}

func TestLaunchers(t *testing.T) {
	t.Parallel()
	const isWrong = "unfit: /usr/bin/wrong is built for amd64"
	for line, prefix := range map[string]string{
		"tini,--,wrong":                 isWrong,
		"/bin/tini,-g,env,A=1,wrong":    isWrong,
		"tini,-p,SIGTERM,--,wrong":      isWrong,
		"tini,-p,SIGTERM,wrong":         "doubt: what tini starts",
		"tini,--,/none":                 `unfit: it starts "/none"`,
		"tini,--,/opt/right,wrong":      "starts /usr/bin/tini",
		"tini,--":                       "starts /usr/bin/tini",
		"/bin/sh,-c,wrong --flag":       isWrong,
		"sh,-ec,A=1 exec wrong; echo":   isWrong,
		"sh,-c,exec tini -- wrong":      isWrong,
		"sh,-c,exec tini -- $APP":       "starts /usr/bin/sh",
		"sh,-c,echo wrong":              "starts /usr/bin/sh",
		"sh,-c,PATH=/opt:$PATH wrong":   "starts /usr/bin/sh",
		"sh,-c,/opt/$APP":               "starts /usr/bin/sh",
		"sh,-c,/none --flag":            `doubt: its shell command names "/none"`,
		"sh,-c":                         "starts /usr/bin/sh",
		"sh,/etc/passwd,-c,wrong":       "starts /usr/bin/sh",
		"sh,-e,/none.sh":                `doubt: its shell is given the script "/none.sh"`,
		"tini,--,sh,none.sh":            `doubt: its shell is given the script "none.sh"`,
		"sh,-o,pipefail,-c,wrong | cat": isWrong,
	} {
		want(t, line, verdict(t, cmd(strings.Split(line, ",")...)), prefix)
	}
}

func TestPermissions(t *testing.T) {
	t.Parallel()
	for user, prefix := range map[string]string{"": "starts", "root": "starts", "0:5": "starts", "70": "starts", "app:5": "starts", "app:app": `unfit: it runs as "app:app", but`, "71": "unfit: user 71 may not execute"} {
		want(t, "user "+user, verdict(t, v1.Config{Cmd: []string{"/app"}, User: user}, file{Name: "app", Content: right, Mode: 0o700, UID: 70}), prefix)
	}
}

// However scripts and links are chained, the executable at the end decides,
// until there are more scripts than Linux follows.
func TestTheEndOfAChainDecides(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(r *rapid.T) {
		arch := rapid.SampledFrom([]string{"arm64", "amd64", "s390x"}).Draw(r, "arch")
		files, scripts := []file{{Name: "p0", Content: harness.ELF(arch, "/opt/right")}}, 0
		for i, hop := range rapid.SliceOfN(rapid.SampledFrom([]string{"script", "symlink", "link"}), 0, 20).Draw(r, "hops") {
			f, previous := file{Name: fmt.Sprint("p", i+1)}, fmt.Sprint("/p", i)
			switch hop {
			case "script":
				f.Content, scripts = "#!"+previous+"\n", scripts+1
			case "symlink":
				f.Symlink = previous
			default:
				f.HardLink = previous
			}
			files = append(files, f)
		}
		if got := verdict(t, cmd("/"+files[len(files)-1].Name), files...); strings.HasPrefix(got, "starts") != (arch == "arm64" && scripts <= 5) {
			r.Fatalf("%d scripts before a program for %s: %s", scripts, arch, got)
		}
	})
}

func TestConfig(t *testing.T) {
	t.Parallel()
	for pair, agrees := range map[[2]string]bool{
		{"arm64", "linux/arm64/v8"}: true, {"arm", "linux/arm"}: true, {"armv6", "linux/arm"}: true, {"amd64v3", "linux/amd64"}: true,
		{"arm64", "linux/amd64"}: false, {"amd64", "windows/amd64"}: false, {"amd64", "linux/amd64/v3"}: false, {"armv6", "linux/arm/v7"}: false,
	} {
		if err := check.Config(harness.Must(platform.Parse(pair[0])), *harness.Must(v1.ParsePlatform(pair[1]))); (err == nil) != agrees {
			t.Errorf("%s with a config for %s gives %v", pair[0], pair[1], err)
		}
	}
}

func TestAdded(t *testing.T) {
	t.Parallel()
	firmware, object := right[:18]+"\x5e\x00"+right[20:], wrong[:16]+"\x01"+wrong[17:]
	fine := []file{{Name: "app", Content: right}, {Name: "firmware", Content: firmware}, {Name: "a.o", Content: object}, {Name: "run", Content: "#!/none"}}
	if err := check.Added(arm64, listing(t, fine...)); err != nil {
		t.Error(err)
	}
	want(t, "a library", fmt.Sprint(check.Added(arm64, listing(t, file{Name: "lib.so", Content: wrong, Mode: 0o644}))), "/lib.so is built for amd64, not for arm64")
}
