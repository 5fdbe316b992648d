package config

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/multimage-build/multimage/internal/console"
	"github.com/multimage-build/multimage/internal/store/cache"
	"github.com/multimage-build/multimage/internal/sys/atomicfile"
)

// A Host is what the machine and the environment say, whatever the project.
type Host struct {
	Env       Environ // for the programs that we start
	Console   console.Options
	Confirmed bool
	Insecure  []string // hosts that may be reached over plain HTTP
	AuthFiles []string // where credentials may be, in order of preference
	CertDirs  []string // each may hold a folder of certificates for a host
	CacheDir  string   // "" if there is no place for one
	Jobs      int      // 0 leaves it to CPUs and Memory
	CPUs      int
	Memory    int64 // in bytes; 0 if unknown

	RefreshBases bool   // Dockerfile bases are built again, whatever is cached
	Builder      string // the buildx builder that the user has chosen
	KindCluster  string // the cluster that kind has been told to use

	goEnvFile string  // what go env -w writes
	goStored  Environ // what it holds
}

// LoadHost reads the settings that do not depend on a project.
func LoadHost(env Environ) (*Host, error) {
	h := &Host{
		Env:         env,
		Console:     env.Console(),
		CPUs:        runtime.GOMAXPROCS(0),
		Memory:      memoryLimit(os.DirFS("/")),
		Builder:     env.Get("BUILDX_BUILDER"),
		KindCluster: env.Get("KIND_CLUSTER_NAME"),
	}
	for _, host := range Words(strings.ToLower(env.Get("INSECURE_REGISTRIES"))) {
		host, _, _ = strings.Cut(strings.TrimPrefix(host, "http://"), "/")
		h.Insecure = append(h.Insecure, host)
	}
	var err error
	h.Confirmed, err = env.yes("CONFIRM")
	if err != nil {
		return nil, err
	}
	h.RefreshBases, err = env.yes("REFRESH_BASES")
	if err != nil {
		return nil, err
	}
	if jobs := env.text("JOBS"); jobs.IsSet() {
		h.Jobs, err = strconv.Atoi(jobs.Value)
		if err != nil || h.Jobs < 1 {
			return nil, jobs.Errorf("%q is not a number of compilations", jobs.Value).Hintf("set JOBS to 1 or more, or unset it")
		}
	}
	h.readGoEnv()
	h.findFiles()
	h.findCaches()
	return h, nil
}

// findFiles names the places where Docker and Podman keep their settings.
func (h *Host) findFiles() {
	present := func(paths ...string) []string {
		return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
	}
	docker := h.Env.DockerConfig()
	podman := under(h.Env.folder("linux", userSettings), "containers") // on every system
	session := cmp.Or(under(h.Env.Get("XDG_RUNTIME_DIR"), "containers"), "/run/containers/"+strconv.Itoa(os.Getuid()))
	h.AuthFiles = present(h.Env.Get("REGISTRY_AUTH_FILE"), under(docker, "config.json"),
		under(session, "auth.json"), under(podman, "auth.json"))
	h.CertDirs = present(under(docker, "certs.d"), under(podman, "certs.d"), "/etc/docker/certs.d", "/etc/containers/certs.d")
}

// findCaches chooses our cache folder. Where the go command could not write its
// own caches, as in a read-only home, it is given folders in ours.
func (h *Host) findCaches() {
	caches := h.Env.folder(runtime.GOOS, userCaches)
	if !filepath.IsAbs(caches) {
		caches = ""
	}
	h.CacheDir = cache.Place(under(caches, "multimage"), cmp.Or(h.Env.Get("TMPDIR"), os.TempDir()))
	if h.CacheDir == "" {
		return
	}
	writable := func(dir string) bool { return dir != "" && atomicfile.CanWrite(dir) == nil }
	if !h.GoSetting("GOCACHE").IsSet() && !writable(under(caches, "go-build")) {
		h.Env = h.Env.With("GOCACHE=" + filepath.Join(h.CacheDir, "go-build"))
	}
	// A module cache that is there serves even if it is read-only.
	modules := under(h.Env.home(), "go", "pkg", "mod")
	_, err := os.Stat(modules)
	if !h.GoSetting("GOMODCACHE").IsSet() && !h.GoSetting("GOPATH").IsSet() && err != nil && !writable(modules) {
		h.Env = h.Env.With("GOPATH=" + filepath.Join(h.CacheDir, "gopath")) // it holds the checksum database's cache too
	}
}
