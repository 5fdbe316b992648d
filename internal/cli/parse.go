package cli

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/multimage-build/multimage/internal/config"
	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/oci/platform"
	"github.com/multimage-build/multimage/internal/sys/lists"
)

// A Parser reads command lines. The program and Mage take the same, but Mage
// knows neither --flag nor -flag VALUE, and wants the argument before the flags.
type Parser struct {
	Name     string // of the program
	Commands []Command
	Lenient  bool // it takes what Mage does not
}

// Parse reads a whole line of targets, so that a mistake late in it is found
// before the first one acts.
func (p Parser) Parse(words []string) (requests []Request, _ error) {
	for len(words) > 0 {
		command, ok := Find(p.Commands, words[0])
		if !ok {
			return nil, p.stray(words[0], requests)
		}
		request, rest, err := p.parseOne(command, words[1:])
		if err != nil {
			return nil, err
		}
		requests = append(requests, request)
		words = rest
	}
	return requests, nil
}

func isFlag(word string) bool { return len(word) > 1 && word[0] == '-' }

func (p Parser) parseOne(command Command, words []string) (_ Request, rest []string, err error) {
	request, wantsArg := Request{Target: command.Name}, command.Arg != ""
	for len(words) > 0 && (wantsArg || isFlag(words[0])) {
		switch {
		case !isFlag(words[0]):
			request.Arg, wantsArg = words[0], false
			words = words[1:]
		case wantsArg && !p.Lenient:
			return request, nil, fault.Usage.Errorf("%s takes its %s before its flags", command.Name, command.Arg).
				Hintf("%s", p.usage(command))
		default:
			words, err = p.parseFlag(command, &request, words)
			if err != nil {
				return request, nil, err
			}
		}
	}
	if wantsArg {
		return request, nil, fault.Usage.Errorf("%s needs its %s", command.Name, command.Arg).Hintf("%s", p.usage(command))
	}
	return request, words, command.check(request)
}

func (p Parser) parseFlag(command Command, request *Request, words []string) (rest []string, _ error) {
	word, rest := words[0], words[1:]
	name, value, hasValue := strings.Cut(word[1:], "=")
	name = strings.ToLower(name)
	if p.Lenient {
		name = strings.TrimPrefix(name, "-")
	}
	if !slices.Contains(command.Flags, name) {
		return nil, fault.Usage.Errorf("%s has no flag -%s", command.Name, name).Hintf("%s", p.usage(command))
	}
	_, isSwitch := request.switches()[name]
	switch {
	case isSwitch && hasValue:
		return rest, request.setSwitch(name, value)
	case isSwitch:
		return rest, request.setSwitch(name, "true")
	case hasValue:
		return rest, request.setOption(name, value)
	case p.Lenient && len(rest) > 0 && !isFlag(rest[0]):
		return rest[1:], request.setOption(name, rest[0])
	}
	return nil, needsValue(name)
}

func needsValue(flag string) error {
	return fault.Usage.Errorf("-%s needs a value", flag).Hintf("write -%s=VALUE", flag)
}

func contradiction(flag string) error {
	return fault.Usage.Errorf("-%s is given twice, with different values", flag).Hintf("keep one")
}

func (r *Request) setSwitch(name, value string) error {
	flag := r.switches()[name]
	on, err := strconv.ParseBool(value)
	switch {
	case err != nil:
		return fault.Usage.Errorf("-%s is true or false, not %q", name, value).Hintf("write just -%s", name)
	case *flag != nil && **flag != on:
		return contradiction(name)
	}
	*flag = &on
	return nil
}

// listFlags take several values, with commas or by being repeated.
var listFlags = []string{"image", "arch"}

// repeatMark joins the values of a repeated flag. It separates words, as a comma does.
const repeatMark = "\n"

func (r *Request) setOption(name, value string) error {
	if err := checkOption(name, value); err != nil {
		return err
	}
	flag := r.options()[name]
	switch {
	case *flag == nil || **flag == value:
		*flag = &value
	case slices.Contains(listFlags, name):
		*flag = new(**flag + repeatMark + value)
	default:
		return contradiction(name)
	}
	return nil
}

func checkOption(name, value string) error {
	if len(config.Words(value)) > 0 {
		return nil
	}
	return fault.Usage.Errorf("-%s is empty", name).Hintf("give it a value, or leave it out")
}

func (r *Request) switches() map[string]**bool {
	return map[string]**bool{"yes": &r.Yes, "force": &r.Force, "json": &r.JSON, "deep": &r.Deep}
}

func (r *Request) options() map[string]**string {
	return map[string]**string{"image": &r.Image, "arch": &r.Arch, "into": &r.Into, "from": &r.From}
}

// check refuses what a script with an unset variable would pass: to read it as
// "all" would do far more than was meant.
func (c Command) check(r Request) error {
	if c.Arg != "" && strings.TrimSpace(r.Arg) == "" {
		return fault.Usage.Errorf("the %s of %s is empty", c.Arg, c.Name).Hintf("check the variable that should have given it")
	}
	for name, value := range r.options() {
		if *value == nil {
			continue
		}
		if err := checkOption(name, **value); err != nil {
			return err
		}
	}
	if c.Arg == "arch" {
		_, err := platform.Parse(r.Arg)
		return err
	}
	return nil
}

// usage returns how a command is written.
func (p Parser) usage(c Command) string { return "usage: " + p.Synopsis(c) }

// Synopsis returns a command with its argument and flags.
func (p Parser) Synopsis(c Command) string {
	line := strings.TrimSpace(p.Name + " " + c.Name + " " + strings.ToUpper(c.Arg))
	for _, flag := range c.Flags {
		if (&Request{}).options()[flag] != nil {
			flag += "=" + strings.ToUpper(flag)
		}
		line += " [-" + flag + "]"
	}
	return line
}

// stray explains a word that is not one of our targets, in the way that a Make
// user would have meant it.
func (p Parser) stray(word string, before []Request) error {
	previous := ""
	if len(before) > 0 {
		last := before[len(before)-1]
		previous = strings.TrimSpace(last.Target + " " + last.Arg)
	}
	if name, _, ok := strings.Cut(word, "="); ok && !isFlag(word) {
		return fault.Usage.Errorf("%s is a variable, and variables go before the command", name).
			Hintf("run: %s %s %s", word, p.Name, cmp.Or(previous, "TARGET"))
	}
	if _, err := platform.Parse(word); err == nil && previous != "" {
		if command, ok := Find(p.Commands, strings.Replace(previous, "release", "push", 1)+"Arch"); ok {
			return fault.Usage.Errorf("%s takes no architecture", previous).Hintf("run: %s %s %s", p.Name, command.Name, word)
		}
		return fault.Usage.Errorf("%s is one word too many", word).Hintf("to choose several architectures, set ALL_ARCH")
	}
	if isFlag(word) {
		return fault.Usage.Errorf("%s comes before any target", word).Hintf("put flags after their target")
	}
	names := lists.Map(p.Commands, func(c Command) string { return c.Name })
	if name, ok := map[string]string{"all": "build", "test": "testUnit", "execute-release": "release"}[word]; ok {
		names = []string{name}
	}
	if stem, arch, ok := strings.Cut(word, "-arch-"); ok {
		return fault.Usage.Errorf("unknown target %q", word).Hintf("did you mean %s %s?", fault.Nearest(stem+"Arch", names), arch)
	}
	return fault.Usage.Errorf("unknown target %q", word).Hintf("did you mean %s? %s -l lists them all", fault.Nearest(word, names), p.Name)
}
