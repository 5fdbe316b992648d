// Package session holds what every target works with, for the length of one run.
package session

import (
	"cmp"
	"context"
	"io"
	"os"
	"sync"
	"time"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/console"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/oci/rootfs"
	"github.com/multimage-build/multimage/internal/store/cache"
	"github.com/multimage-build/multimage/internal/store/registry"
)

// A Session is the user, the cache and the registries.
type Session struct {
	Host     *config.Host
	Console  *console.Console
	Cache    *cache.Cache
	Registry *registry.Client
	Layers   *rootfs.Reader

	mu        sync.Mutex
	tasks     map[taskKey]*console.Task
	temporary string // the cache, where the host has no place for one
}

// New returns a session that asks on in and shows its progress on log. Either
// may be nil. A relative oci: folder starts from dir. The caller defers Close.
func New(host *config.Host, dir string, in io.Reader, log io.Writer) *Session {
	s := &Session{Host: host, Console: console.New(in, log, host.Console), tasks: map[taskKey]*console.Task{}}
	if host.CacheDir == "" {
		s.temporary, _ = os.MkdirTemp("", "multimage-cache-")
		homeless := *host
		homeless.CacheDir = cmp.Or(s.temporary, os.DevNull) // where every write fails; "" would be the working directory
		s.Host = &homeless
	}
	s.Cache = cache.Open(s.Host.CacheDir)
	s.Registry = registry.New(registry.Options{
		Dir: dir, Env: host.Env, Insecure: host.Insecure, AuthFiles: host.AuthFiles, CertDirs: host.CertDirs, Notef: s.Console.Notef,
	})
	s.Layers = rootfs.NewReader(s.Cache)
	return s
}

// Close ends the session.
func (s *Session) Close() {
	s.Console.Settle()
	s.Registry.Close()
	s.Cache.Trim(time.Now())
	_ = os.RemoveAll(s.temporary)
}

type taskKey struct {
	image string
	arch  platform.Platform
}

// Task returns the one line of progress that building and publishing share for
// an image on an architecture. The zero platform stands for the index.
func (s *Session) Task(image string, arch platform.Platform) *console.Task {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := taskKey{image, arch}
	if s.tasks[key] == nil {
		s.tasks[key] = s.Console.Task(image, cmp.Or(arch.Name, "index"))
	}
	return s.tasks[key]
}

// Blame marks task as failed if err is its own doing, and returns err.
func Blame(ctx context.Context, task *console.Task, err error) error {
	if err != nil && ctx.Err() == nil {
		task.Fail()
	}
	return err
}

// Final returns err as the user is to meet it, or nil for nil.
func Final(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = fault.Stopped(ctx)
	}
	exit := fault.Final(err)
	exit.Text, exit.Hint = console.Clean(exit.Text), console.Clean(exit.Hint)
	return exit
}
