package config

import (
	"cmp"
	"os"
	"runtime"
	"strings"
)

// GoSetting returns a variable as the go command would take it: from the
// environment, or else from what go env -w stored.
func (h *Host) GoSetting(name string) Text {
	if stored := h.goStored.Get(name); stored != "" {
		return h.Env.text(name).or(Text{Value: stored, Origin: Origin{File: h.goEnvFile}})
	}
	return h.Env.text(name)
}

// GoEnv returns Env together with what go env -w stored, and tells the go
// command not to read that again. An empty variable added to it is then unset.
func (h *Host) GoEnv() Environ {
	env := h.Env.With("GOENV=off")
	for _, entry := range h.goStored {
		name, _, _ := strings.Cut(entry, "=")
		if h.Env.Get(name) == "" {
			env = append(env, entry)
		}
	}
	return env
}

// readGoEnv reads the file that go env -w writes.
func (h *Host) readGoEnv() {
	h.goEnvFile = cmp.Or(h.Env.Get("GOENV"), under(h.Env.folder(runtime.GOOS, userSettings), "go", "env"))
	if h.goEnvFile == "off" {
		return
	}
	data, _ := os.ReadFile(h.goEnvFile)
	for line := range strings.Lines(string(data)) {
		if strings.Contains(line, "=") && 'A' <= line[0] && line[0] <= 'Z' {
			h.goStored = append(h.goStored, strings.TrimRight(line, "\r\n"))
		}
	}
}
