package e2e

import (
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/multimage-build/multimage/internal/test/harness"
)

// An adoption is a project that is released twice: by its own Makefile and
// Dockerfile with buildah, to old/, and after init to new/.
type adoption struct {
	*harness.Project
	t    *testing.T
	host string
}

func newAdoption(t *testing.T, name string) adoption {
	t.Helper()
	harness.Need(t, "make", "busybox")
	registry := harness.NewRegistry(t)
	files := strings.ReplaceAll(string(harness.Must(os.ReadFile("testdata/adopt/"+name+".txtar"))), "@HOST@", registry.Host)
	a := adoption{harness.NewProject(t, files).WithEngines(), t, registry.Host}
	a.pushStandIns()
	return a
}

// pushStandIns publishes small likenesses of the usual bases.
func (a adoption) pushStandIns() {
	search := "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	for _, arch := range []string{"amd64", "arm64"} {
		harness.Push(a.t, a.host+"/distroless:nonroot-"+arch, harness.Image("linux/"+arch,
			v1.Config{User: "65532", WorkingDir: "/home/nonroot", Env: []string{search, "SSL_CERT_FILE=/etc/certs"}},
			harness.Layer(harness.File{Name: "home/"}, harness.File{Name: "home/nonroot/", Mode: 0o700, UID: 65532})))
	}
	busybox := harness.Must(os.ReadFile(strings.TrimSpace(a.Run("sh", "-c", "command -v busybox").OK().Stdout)))
	system := []harness.File{
		{Name: "etc/"}, {Name: "sbin/"}, {Name: "tmp/", Mode: 0o1777}, {Name: "usr/"}, {Name: "usr/bin/"}, {Name: "usr/local/"}, {Name: "usr/local/bin/"},
		{Name: "goroot/"}, {Name: "gocache/"}, // releaseAsBefore mounts this machine's Go here
		{Name: "bin", Symlink: "usr/bin"},
		{Name: "usr/bin/busybox", Content: string(busybox)},
		{Name: "etc/motd", Content: "Welcome\n", Mode: 0o644},
		{Name: "etc/passwd", Content: "root:x:0:0::/root:/bin/sh\n", Mode: 0o644},
		{Name: "etc/group", Content: "root:x:0:\n", Mode: 0o644},
	}
	for _, applet := range []string{"sh", "mkdir", "ln", "chmod", "rm", "cp"} {
		system = append(system, harness.File{Name: "usr/bin/" + applet, Symlink: "busybox"})
	}
	const installer = "#!/bin/sh\nshift\nfor name; do case $name in -*) ;; *) echo $name > /usr/bin/$name; chmod 755 /usr/bin/$name;; esac; done\n"
	const licenses = "#!/bin/sh\nmkdir -p /_LICENSES/example.com/kind/images/kindnetd && cp LICENSE /_LICENSES/example.com/kind/images/kindnetd/\n"
	push := func(name string, env []string, extra harness.File) {
		harness.Push(a.t, a.host+"/"+name, harness.Image("linux/"+runtime.GOARCH, v1.Config{Env: env, Cmd: []string{"/bin/sh"}}, harness.Layer(append(slices.Clone(system), extra)...)))
	}
	push("alpine:3", []string{search}, harness.File{Name: "sbin/apk", Content: installer})
	push("debian:slim", []string{search}, harness.File{Name: "usr/bin/apt-get", Content: installer})
	push("golang:1", []string{search + ":/goroot/bin", "GOCACHE=/gocache", "GOROOT=/goroot", "GOPROXY=off", "HOME=/tmp"}, harness.File{Name: "usr/bin/go-licenses", Content: licenses})
}

func (a adoption) releaseAsBefore(variables ...string) {
	a.t.Helper()
	places := strings.Fields(a.Run("go", "env", "GOROOT", "GOCACHE").OK().Stdout)
	build := fmt.Sprintf("BUILD=buildah bud -q --tls-verify=false -v %s:/goroot:ro -v %s:/gocache", places[0], places[1])
	a.Run("make", append(variables, "execute-release", "TAG=v1", "REGISTRY="+a.host+"/old", build, "PUSH=buildah push -q --tls-verify=false")...).OK()
}

// noPlatform is the item for a Makefile that builds for whichever machine runs it.
const noPlatform = "arch: no CI system releases this"

// adopt runs init, wants no item but those given, settles them, and puts compat.mk in the Makefile's place.
func (a adoption) adopt(items ...string) harness.Result {
	a.t.Helper()
	result := a.Multimage("init", "-from", harness.Root()).OK().Says(items...)
	for line := range strings.Lines(result.Stderr) {
		isIt := func(item string) bool { return strings.Contains(line, item) }
		if strings.Contains(line, "to review") && !slices.ContainsFunc(items, isIt) {
			a.t.Errorf("init leaves an item: %s", line)
		}
	}
	a.Run("sh", "-c", "sed -i '/^review:/,$d' images/*/image.yaml").OK()
	if changed := a.Run("git", "diff", "--name-only").OK().Stdout; changed != "" {
		a.t.Errorf("init changed %s", changed)
	}
	a.Multimage("init", "-from", harness.Root()).OK().Says("kept images/").Omits("wrote", "not seen")
	a.Write("Makefile", "include magefiles/compat.mk\n")
	a.Run("sh", "-c", "git ls-files | grep Dockerfile | xargs git rm -q").OK()
	a.Commit()
	return result
}

func (a adoption) release(variables ...string) {
	a.t.Helper()
	a.Run("make", append(variables, "execute-release", "TAG=v1", "REGISTRY="+a.host+"/new", "CONFIRM=yes")...).OK()
}

// likeness is what two ways of building an image must agree on.
type likeness struct {
	Platform string
	Config   v1.Config
	Files    map[string]string
}

func (a adoption) likenessOf(image v1.Image, programs []string) likeness {
	file := harness.Must(image.ConfigFile())
	l := likeness{file.OS + "/" + file.Architecture, file.Config, map[string]string{}}
	maps.DeleteFunc(l.Config.Labels, func(key, _ string) bool { // each tool describes its own work
		fact := strings.TrimPrefix(key, "org.opencontainers.image.")
		return slices.Contains([]string{"io.buildah.version", "created", "version", "revision", "source", "base.name", "base.digest"}, fact)
	})
	for name, m := range harness.Unpack(a.t, image) {
		if strings.HasPrefix(name+"/", "/LICENSES/go/") { // go-licenses leaves out the standard library's
			continue
		}
		leadsToVolume := func(volume string) bool { return strings.HasPrefix(volume+"/", name+"/") }
		if slices.ContainsFunc(slices.Collect(maps.Keys(l.Config.Volumes)), leadsToVolume) { // buildah leaves these to the runtime
			continue
		}
		if slices.Contains(programs, name) {
			m.Content = m.Content[:20] // up to the machine in the ELF header
		}
		l.Files[name] = fmt.Sprintf("%c %04o %d:%d %q %d bytes %.100q", m.Typeflag, m.Mode&0o7777, m.Uid, m.Gid, m.Linkname, len(m.Content), m.Content)
	}
	return l
}

// compare wants both releases of a repository to have the same paths, modes,
// owners, content and settings. It returns the new one.
func (a adoption) compare(repository string, programs ...string) v1.Image {
	a.t.Helper()
	before := harness.Must(harness.Get(a.t, a.host+"/old/"+repository+":v1").Image())
	after := harness.Must(harness.Get(a.t, a.host+"/new/"+repository+":v1").Image())
	if diff := cmp.Diff(a.likenessOf(before, programs), a.likenessOf(after, programs), cmpopts.EquateEmpty()); diff != "" {
		a.t.Errorf("%s differs (- buildah, + multimage):\n%s", repository, diff)
	}
	return after
}

func TestAdoptAutoscaler(t *testing.T) {
	t.Parallel()
	a := newAdoption(t, "autoscaler")
	a.releaseAsBefore("BUILD_TAGS=aws")
	a.adopt().Says("wrote images/cluster-autoscaler/image.yaml").Omits("Dockerfile")
	a.release("BUILD_TAGS=aws")
	for _, arch := range []string{"amd64", "arm64"} {
		image := a.compare("cluster-autoscaler-aws-"+arch, "/cluster-autoscaler")
		emulate(t, a.Project, image, arch, "/cluster-autoscaler").OK().Says("autoscaler for aws")
	}
	harness.Get(t, a.host+"/new/cluster-autoscaler-aws:v1")
}

func TestAdoptMachineController(t *testing.T) {
	t.Parallel()
	a := newAdoption(t, "controller")
	a.releaseAsBefore("VERSION=1.2.3")
	a.adopt(noPlatform).Says("wrote images/machine-controller/base.Dockerfile", "Dockerfile:19: HEALTHCHECK")
	a.release("VERSION=1.2.3", "ALL_ARCH="+runtime.GOARCH, "MAGE=multimage")
	image := a.compare("machine-controller-"+runtime.GOARCH, "/usr/local/bin/machine-controller", "/usr/local/bin/webhook")
	emulate(t, a.Project, image, runtime.GOARCH, "/usr/local/bin/webhook").OK().Says("webhook 1.2.3")

	a.Write("cmd/webhook/more.go", "package main\n")
	a.With("ALL_ARCH=" + runtime.GOARCH).Multimage("makeImage").OK().Omits("with buildah")
}

func TestAdoptKind(t *testing.T) {
	t.Parallel()
	a := newAdoption(t, "kind")
	a.releaseAsBefore()
	a.adopt(noPlatform).Says("wrote images/base/image.yaml", "wrote images/kindnetd/image.yaml", "in place of go-licenses")
	a.Write("images/kind/image.yaml", "arch: []\nbinaries: [.]\ndist: [linux/amd64, darwin/arm64, windows/amd64]\n")
	a.Commit()
	a.release("ALL_ARCH="+runtime.GOARCH, "MAGE=multimage")
	a.compare("base-" + runtime.GOARCH)
	a.compare("kindnetd-"+runtime.GOARCH, "/usr/bin/kindnetd")

	if a.Exists("_output/kind") {
		t.Error("release built kind, which is no image")
	}
	a.Multimage("dist").OK().Says("kind-linux-amd64", "kind-darwin-arm64", "kind-windows-amd64.exe").Omits("kindnetd")
	a.Run("sh", "-c", "cd _output/dist && sha256sum -c SHA256SUMS").OK()
}
