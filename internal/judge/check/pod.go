package check

import (
	"cmp"
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci/capability"
	"github.com/multimage-build/multimage/internal/oci/rootfs"
)

// A Pod is what Kubernetes sets for a container besides its command.
type Pod struct {
	RunAsUser, RunAsGroup *int
	Groups                []int // supplementalGroups and fsGroup
	RunAsNonRoot          bool
	Privileged            bool
	NoEscalation          bool     // allowPrivilegeEscalation is false
	Add, Drop             []string // capabilities, as written
	Mounts                []string // the paths of its volumes
}

var (
	// everyRuntime is what a container gets by default, whatever runs it.
	everyRuntime = capability.Of(
		"chown", "dac_override", "fowner", "fsetid", "kill", "net_bind_service", "setfcap", "setgid", "setpcap", "setuid", "sys_chroot")
	// someRuntimes is what Docker and containerd add, and Podman and CRI-O do not.
	someRuntimes = capability.Of("audit_write", "mknod", "net_raw")

	dacOverride   = capability.Of("dac_override")
	readsAnything = dacOverride | capability.Of("dac_read_search")
)

// capabilities returns what the pod makes of a runtime's default set.
func (p *Pod) capabilities(defaults capability.Set) capability.Set {
	if p == nil {
		return defaults
	}
	if p.Privileged {
		return capability.All
	}
	isAll := func(name string) bool { return strings.EqualFold(name, "ALL") }
	set := defaults
	if slices.ContainsFunc(p.Add, isAll) {
		set = capability.All
	}
	if slices.ContainsFunc(p.Drop, isAll) {
		set = 0
	}
	return (set | capability.Of(p.Add...)) &^ capability.Of(p.Drop...)
}

// admit makes the checks that Kubernetes makes before it asks a runtime.
func (p *Pod) admit(imageUser string) error {
	if p.NoEscalation && (p.Privileged || slices.Contains(p.Add, "CAP_SYS_ADMIN")) {
		return fault.Unfit.Errorf("allowPrivilegeEscalation is false, which Kubernetes refuses beside privileged or CAP_SYS_ADMIN").
			Hintf("remove one of them from the securityContext")
	}
	if !p.RunAsNonRoot {
		return nil
	}
	const hint = "set runAsUser to a number other than 0, or give the image such a user"
	name, _, _ := strings.Cut(imageUser, ":")
	uid, isNumber := rootfs.ParseID(cmp.Or(name, "0"))
	switch {
	case p.RunAsUser != nil && *p.RunAsUser == 0:
		return fault.Unfit.Errorf("runAsNonRoot is set, but runAsUser is 0").Hintf(hint)
	case p.RunAsUser != nil:
		return nil
	case !isNumber:
		return fault.Unfit.Errorf("runAsNonRoot is set, but the image's user is the name %.100q, which Kubernetes cannot check", name).
			Hintf(hint)
	case uid == 0:
		return fault.Unfit.Errorf("runAsNonRoot is set, but the image runs as root").Hintf(hint)
	}
	return nil
}
