package config

import (
	"slices"
	"strings"

	"github.com/multimage-build/multimage/internal/fault"
)

// capabilities are Linux's, each at the position of its bit.
var capabilities = strings.Fields(`
	chown dac_override dac_read_search fowner fsetid kill setgid setuid
	setpcap linux_immutable net_bind_service net_broadcast net_admin net_raw ipc_lock ipc_owner
	sys_module sys_rawio sys_chroot sys_ptrace sys_pacct sys_admin sys_boot sys_nice
	sys_resource sys_time sys_tty_config mknod lease audit_write audit_control setfcap
	mac_override mac_admin syslog wake_alarm block_suspend audit_read perfmon bpf
	checkpoint_restore`)

func (x *substituter) capability(t Text) uint64 {
	name := strings.TrimPrefix(strings.ToLower(t.Value), "cap_")
	bit := slices.Index(capabilities, name)
	if bit < 0 {
		x.fail(t.Errorf("unknown capability %q", t.Value).Hintf("did you mean cap_%s?", fault.Nearest(name, capabilities)))
		return 0
	}
	return 1 << bit
}
