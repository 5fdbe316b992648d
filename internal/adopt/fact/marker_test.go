package fact

import (
	"testing"
	"time"
)

func TestEveryLayoutOfTheDateIsMatchedWhole(t *testing.T) {
	for _, layout := range []string{
		time.RFC3339, time.RFC1123, time.RFC1123Z, time.UnixDate, time.ANSIC, time.DateTime, time.DateOnly,
		"2006-01-02@15:04:05", "2006-01-02/15:04:05", "20060102-15:04:05-MST", "2006-01-02 MST 15:04:05", "20060102T150405Z",
		"2006_01_02", "060102", "02.01.2006 15:04", "01/02/2006", "2006-01-02 15:04:05.000 -0700 MST",
	} {
		text := Date.Format(layout)
		if got := AnyDate.FindString("v1.23-" + text + "-alpine"); got != text {
			t.Errorf("of %q, %q is matched", text, got)
		}
	}
}

func TestHasStandIn(t *testing.T) {
	for text, want := range map[string]bool{
		"(c) 2091": true, "at 04:56": true, "v86421.0": true, "g" + Commit[:5]: true, Commit[30:]: true, Epoch + "000": true,
		"1.11.23": false, "base@sha256:ab2091cd97531e": false, "12091": false,
	} {
		if HasStandIn(text) != want {
			t.Errorf("HasStandIn(%q) is not %v", text, want)
		}
	}
}
