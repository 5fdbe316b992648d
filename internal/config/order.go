package config

import (
	"cmp"
	"regexp"
	"strings"

	"golang.org/x/mod/semver"
)

// versionNumber splits a version into its one to three numbers, and the rest.
var versionNumber = regexp.MustCompile(`^([vV]?)(\d+(?:\.\d+){0,2})([-+].*)?$`)

// numbersOf returns the numbers of a version as they are written, and what follows
// them. A bare number is not a version: it may be a commit.
func numbersOf(version string) (numbers []string, rest string) {
	match := versionNumber.FindStringSubmatch(version)
	if match == nil || match[1] != "v" && !strings.Contains(match[2], ".") {
		return nil, ""
	}
	return strings.Split(match[2], "."), match[3]
}

// Semver returns version in the spelling that package semver reads, or "" if it
// is not a version number. Numbers may begin with zeros, as the month of 2026.02.0 does.
func Semver(version string) string {
	numbers, rest := numbersOf(version)
	for i, number := range numbers {
		numbers[i] = cmp.Or(strings.TrimLeft(number, "0"), "0")
	}
	v := "v" + strings.Join(numbers, ".") + rest
	if !semver.IsValid(v) {
		return ""
	}
	return v
}

// CompareVersions orders versions. What is not a version number comes first.
func CompareVersions(a, b string) int { return semver.Compare(Semver(a), Semver(b)) }

// compareAtOneCommit orders the git tags of one commit. Beside v1.9.0, 2024.06.01 is a date and not the version.
func compareAtOneCommit(a, b string) int {
	rank := func(version string) int {
		major, _, _ := firstNumbers(version)
		switch {
		case Semver(version) == "":
			return 0
		case len(major) >= len("2024"):
			return 1
		}
		return 2
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), CompareVersions(a, b))
}

// VersionOfTag returns the version that a tag spells: a tag has _ for +.
func VersionOfTag(tag string) string { return strings.ReplaceAll(tag, "_", "+") }

// firstNumbers returns the first three numbers of a version as they are written, or zeros.
func firstNumbers(version string) (major, minor, patch string) {
	numbers, _ := numbersOf(version)
	numbers = append(numbers, "0", "0", "0")
	return numbers[0], numbers[1], numbers[2]
}

// InSeries reports whether version is a final one that begins with the numbers of series, as 1.9.3 begins with 1.9.
func InSeries(version, series string) bool {
	v, _, _ := strings.Cut(Semver(version), "+")
	s := Semver(series)
	return v != "" && s != "" && semver.Prerelease(v) == "" && strings.HasPrefix(v+".", s+".")
}
