package disk

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/multimage-build/multimage/internal/test/harness"
)

func TestAFileIsReadAsItWasHashedOrNotAtAll(t *testing.T) {
	for later, same := range map[string]bool{"first": true, "first and more": true, "other": false, "fir": false, "": false} {
		f := &File{Path: filepath.Join(t.TempDir(), "file")}
		harness.Must(0, os.WriteFile(f.Path, []byte("first"), 0o666))
		harness.Must(Keys(t.Context(), []*File{f}))
		harness.Must(0, os.WriteFile(f.Path, []byte(later), 0o666))
		var read strings.Builder
		err := f.Read(t.Context(), func(size int64, content io.Reader) error {
			_, err := io.CopyN(&read, content, size)
			return err
		})
		if same && (err != nil || read.String() != "first") || !same && (err == nil || !strings.Contains(err.Error(), "changed during")) {
			t.Errorf("after %q was written, it read %q: %v", later, read.String(), err)
		}
	}
}
