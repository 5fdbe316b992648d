package session_test

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/session"
	"github.com/multimage-build/multimage/internal/test/harness"
)

func TestWithNoPlaceForACacheTheWorkingDirectoryIsNotTaken(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("TMPDIR", filepath.Join(dir, "absent"))
	t.Setenv("TMP", filepath.Join(dir, "absent"))
	page := filepath.Join("content", "page.md")
	harness.Must(0, os.Mkdir("content", 0o777))
	harness.Must(0, os.WriteFile(page, nil, 0o666))
	harness.Must(0, os.Chtimes(page, time.Time{}, time.Now().AddDate(-1, 0, 0)))

	s := session.New(&config.Host{}, dir, nil, nil)
	_, err := s.Cache.Write(func(io.Writer) error { return nil })
	s.Close()
	if left := harness.Must(filepath.Glob("*/*")); err == nil || len(left) != 1 || left[0] != page {
		t.Errorf("writing to the cache gives %v, and leaves %q", err, left)
	}
}
