package dockerbase

import (
	"archive/tar"
	"bytes"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/multimage-build/multimage/internal/test/harness"
)

func TestUndatedLayerLosesOnlyItsTimes(t *testing.T) {
	t.Parallel()
	const xattr = "SCHILY.xattr.security.capability"
	capability := map[string]string{xattr: "\x01\x00\x00\x02\x00\x04"}
	members := []tar.Header{
		{Typeflag: tar.TypeDir, Name: "bin/", Mode: 0o1777, Uid: 3000000, Gid: 7},
		{Typeflag: tar.TypeReg, Name: "bin/ping", Mode: 0o4755, Size: 4, PAXRecords: capability},
		{Typeflag: tar.TypeLink, Name: "bin/ping6", Linkname: "bin/ping"},
		{Typeflag: tar.TypeSymlink, Name: "bin/é" + strings.Repeat("long", 80), Linkname: "ping"},
		{Typeflag: tar.TypeReg, Name: "etc/.wh.motd"},
		{Typeflag: tar.TypeChar, Name: "dev/null", Devmajor: 1, Devminor: 3},
	}
	undated := func(at time.Time) []byte {
		var layer, result bytes.Buffer
		w := tar.NewWriter(&layer)
		for _, h := range members {
			h.Format, h.ModTime, h.AccessTime, h.ChangeTime = tar.FormatPAX, at, at, at
			harness.Must(0, w.WriteHeader(&h))
			harness.Must(io.WriteString(w, "pong"[:h.Size]))
		}
		harness.Must(0, w.Close())
		harness.Must(0, copyUndated(t.Context(), &result, &layer))
		return result.Bytes()
	}
	layer := undated(time.Unix(1e9, 5))
	if !bytes.Equal(layer, undated(time.Unix(2e9, 7))) {
		t.Error("the layers of two builds differ")
	}
	kept := func(h *tar.Header) []any {
		return []any{h.Typeflag, h.Name, h.Linkname, h.Mode, h.Uid, h.Gid, h.Size, h.Devmajor, h.PAXRecords[xattr]}
	}
	r := tar.NewReader(bytes.NewReader(layer))
	for _, want := range members {
		if diff := cmp.Diff(kept(&want), kept(harness.Must(r.Next()))); diff != "" {
			t.Error(diff)
		}
	}
}
