package config

import (
	"strings"
	"testing"
)

func TestSubstitutionsListsThemAll(t *testing.T) {
	t.Parallel()
	x := (&Image{Project: &Project{Host: &Host{}}}).substituterOf(Release{})
	x.values["ARCH"] = ""
	if got := strings.Join(x.names(), "|"); got != Substitutions {
		t.Errorf("they are %s, and the list says %s", got, Substitutions)
	}
}
