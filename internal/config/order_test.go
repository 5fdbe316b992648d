package config

import "testing"

func TestVersionNumbers(t *testing.T) {
	t.Parallel()
	for version, want := range map[string][3]string{
		"1.2.3":            {"v1.2.3", "1", "2"},
		"v1":               {"v1", "1", "0"},
		"V1.2":             {"v1.2", "1", "2"},
		"2026.02.0":        {"v2026.2.0", "2026", "02"},
		"v24.04":           {"v24.4", "24", "04"},
		"2026.01.02-dirty": {"v2026.1.2-dirty", "2026", "01"},
		"1.00.0+007":       {"v1.0.0+007", "1", "00"},
		"1.9-dirty":        {"", "1", "9"},
		"1234567":          {"", "0", "0"},
		"1234567-dirty":    {"", "0", "0"},
		"1.2.3.4":          {"", "0", "0"},
		"":                 {"", "0", "0"},
	} {
		major, minor, _ := firstNumbers(version)
		if got := [3]string{Semver(version), major, minor}; got != want {
			t.Errorf("%q gives %q, want %q", version, got, want)
		}
	}
	ascending := []string{"nightly", "2025.9.0", "2025.11.1", "2026.02.0-rc.1", "2026.02.0", "v2026.3", "2026.10.0"}
	for i, later := range ascending[1:] {
		if CompareVersions(ascending[i], later) >= 0 {
			t.Errorf("%s does not come before %s", ascending[i], later)
		}
	}
}
