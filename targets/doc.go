// Package targets holds multimage's Mage targets, one function for each.
//
// A magefile gets them all with
//
//	//mage:import
//	_ "github.com/multimage-build/multimage/targets"
//
// or calls them from targets of its own. Pass nil for a flag that is not given.
// Settings come from the environment and from images/NAME/image.yaml, under the
// working directory. An error has an ExitStatus method, which Mage reads unless
// the error is wrapped.
package targets
