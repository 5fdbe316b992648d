package diff

import "slices"

// findings collects what comparisons show.
type findings struct {
	platform              string // that is being compared
	differences, expected differences
	unchecked             []string
}

// differ notes a difference, unless the two values are the same.
func (f *findings) differ(kind Kind, subject, aspect, published, here string) {
	f.differences.add(f.platform, Difference{Kind: kind, Subject: subject, Aspect: aspect, Published: published, Here: here})
}

// expect is differ for what any two builds differ in.
func (f *findings) expect(kind Kind, subject, aspect, published, here string) {
	f.expected.add(f.platform, Difference{Kind: kind, Subject: subject, Aspect: aspect, Published: published, Here: here})
}

func (f *findings) uncheck(why string) {
	if !slices.Contains(f.unchecked, why) {
		f.unchecked = append(f.unchecked, why)
	}
}

func (f *findings) into(r *Report) *Report {
	r.Same = len(f.differences.list) == 0
	r.Differences, r.Expected, r.Unchecked = sorted(f.differences.list), sorted(f.expected.list), append([]string{}, f.unchecked...)
	return r
}

// differences holds each once, for all the platforms that have it.
type differences struct {
	list      []Difference
	positions map[[4]string]int
}

func (ds *differences) add(platform string, d Difference) {
	if d.Published == d.Here {
		return
	}
	if ds.positions == nil {
		ds.positions = map[[4]string]int{}
	}
	key := [4]string{d.Subject, d.Aspect, d.Published, d.Here}
	at, known := ds.positions[key]
	if !known {
		at = len(ds.list)
		ds.positions[key] = at
		ds.list = append(ds.list, d)
	}
	if platform != "" {
		ds.list[at].Platforms = append(ds.list[at].Platforms, platform)
	}
}
