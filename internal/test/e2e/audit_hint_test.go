package e2e

import (
	"testing"

	"github.com/multimage-build/multimage/internal/test/harness"
)

func TestAuditSuggestsPinningOnlyForAMissingArchitecture(t *testing.T) {
	t.Parallel()
	p, registry := hosted(t)
	ref := registry.Host + "/app:1"
	harness.Push(t, ref, soundIndex("arm64"))
	p.Write("pod.yaml", podOf("p", ref, "  command: [/gone]"))
	p.Multimage("audit", "pod.yaml", "-arch=amd64", "-deep").Exits(5).Says("with a nodeSelector")
	p.Multimage("audit", "pod.yaml", "-arch=arm64", "-deep").Exits(5).Says("Hint: name a program that the image has").Omits("nodeSelector")
}
