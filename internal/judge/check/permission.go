package check

import (
	"fmt"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci/rootfs"
)

// The bits of a mode, for one of owner, group and others.
const (
	readBit    = 4
	executeBit = 1
)

// permits looks at the one class of bits that applies to the user.
func (r *runtime) permits(file rootfs.File, bit int64) bool {
	switch {
	case file.UID == r.user.UID:
		return file.Mode>>6&bit != 0
	case r.user.InGroup(file.GID):
		return file.Mode>>3&bit != 0
	}
	return file.Mode&bit != 0
}

func (r *runtime) mayRead(file rootfs.File) bool {
	return r.permits(file, readBit) || r.effective&readsAnything != 0
}

// maySearch checks a directory on the way to name.
func (r *runtime) maySearch(dir rootfs.File, name string) error {
	if r.permits(dir, executeBit) || r.effective&readsAnything != 0 {
		return nil
	}
	return fault.Unfit.Errorf("user %d may not enter %s, on the way to %.300s", r.user.UID, withOwner(dir), name).
		Hintf("choose another path or another user, or give the directory an owner or a mode with an item of files")
}

func isExecutable(file rootfs.File) bool { return file.Is(rootfs.Regular) && file.Mode&0o111 != 0 }

const hintMode = `give it mode: "0755"`

func (r *runtime) mayExecute(file rootfs.File) error {
	if !isExecutable(file) {
		return fault.Unfit.Errorf("%s is not an executable file", file.Path).Hintf(hintMode)
	}
	if !r.permits(file, executeBit) && r.effective&dacOverride == 0 {
		return fault.Unfit.Errorf("user %d may not execute %s", r.user.UID, withOwner(file)).Hintf(hintMode)
	}
	return nil
}

func withOwner(file rootfs.File) string {
	return fmt.Sprintf("%s (mode %04o, owner %d:%d)", file.Path, file.Mode, file.UID, file.GID)
}

// grant checks a program's file capabilities. Linux refuses to start one that
// cannot be given all of them. An image alone is not at fault for that, since
// whoever runs it can add them; a pod that does not is.
func (r *runtime) grant(file rootfs.File) error {
	if refused := file.Capabilities.Required() &^ r.pod.capabilities(everyRuntime|someRuntimes); refused != 0 && r.pod != nil {
		return fault.Unfit.Errorf("%s has file capabilities that the container lacks: %s", file.Path, refused).
			Hintf("add them to securityContext.capabilities.add")
	}
	if needs := file.Capabilities.Required() &^ r.pod.capabilities(everyRuntime); needs != 0 {
		r.found.Needs |= needs
		r.found.Doubt = fmt.Sprintf("%s starts only in a container that is given %s", file.Path, needs)
	}
	return nil
}
