package reader

import (
	"testing"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
)

func TestTheReleaseIsOfTheLastOnesLine(t *testing.T) {
	t.Parallel()
	m := &dryrun.Machine{Repository: fact.Repository{LastTag: "v0.9.1", TagPrefix: "v"}, Unknowns: &fact.Unknowns{}}
	j := job{Machine: m, place: m.NewPlace(fact.Origin{})}
	j.start(event{name: "push"}, node{})
	for text, want := range map[string]string{
		"startsWith(github.ref, 'refs/tags/v0.')": "true",
		"startsWith(github.ref_name, 'v1')":       "false",
		"format('{0}:{1}', github.ref_name, 1)":   "v" + fact.Version + ":1",
	} {
		if got := j.expression(text, fact.Origin{}).text; got != want {
			t.Errorf("%s gives %q, want %q", text, got, want)
		}
	}
}
