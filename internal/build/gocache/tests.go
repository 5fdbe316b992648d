package gocache

import (
	"context"
	"runtime"

	"github.com/multimage-build/multimage/internal/build/gobuild"
	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/session"
)

// ForTests calls test with the variables that give go test a cache from
// CACHE_REPO, if that is set. No build of an image or a download reads that cache.
func ForTests(ctx context.Context, s *session.Session, p *config.Project, test func(env []string) error) error {
	if p.CacheRepo.IsZero() {
		return test(nil)
	}
	tools, err := gobuild.HostToolchain(ctx, p)
	if err != nil {
		return test(nil) // go test explains
	}
	c := Restore(ctx, s, p, tools, "test/"+runtime.GOOS+"/"+runtime.GOARCH)
	s.Console.Settle() // the tests' output follows
	err = test(c.env())
	if ctx.Err() == nil { // what compiled is of use even if a test fails
		c.Save(ctx, nil) // a test may import any package
	}
	return err
}
