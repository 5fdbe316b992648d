package gobuild

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/harness"
)

func init() { harness.Seeded() }

func TestBudgetStaysWithinTheMachine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		host := &config.Host{CPUs: rapid.IntRange(1, 128).Draw(t, "CPUs"), Memory: rapid.Int64Range(512<<20, 256<<30).Draw(t, "memory")}
		b := NewBudget(host, rapid.IntRange(0, 100).Draw(t, "jobs"))
		processes := int64(b.Jobs * b.Processes)
		if processes < 1 || b.Jobs > host.CPUs || processes > 2*int64(host.CPUs) || processes*b.Memory > host.Memory {
			t.Fatalf("%+v", b)
		}
	})
}
