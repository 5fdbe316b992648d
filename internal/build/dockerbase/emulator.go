package dockerbase

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/sys/proc"
)

// runs asks the kernel whether it would start a program for p, by offering
// it a bare ELF header: an emulator starts and rejects it, and with none the
// kernel refuses. Containers seldom show the table in /proc. In doubt it says yes.
func (b buildah) runs(ctx context.Context, p platform.Platform) bool {
	if p.NativeOn(runtime.GOARCH) {
		return true
	}
	dir, err := os.MkdirTemp(b.env.Get("TMPDIR"), "multimage-")
	if err != nil {
		return true
	}
	defer os.RemoveAll(dir)
	probe := filepath.Join(dir, "probe")
	// A child that was forked while the file is open would keep it from starting.
	syscall.ForkLock.RLock()
	err = os.WriteFile(probe, p.ELF.Header(), 0o700)
	syscall.ForkLock.RUnlock()
	return err != nil || !errors.Is(proc.Command(ctx, dir, []string{}, probe).Run(), syscall.ENOEXEC)
}
