package reader

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/itchyny/gojq"
	"go.yaml.in/yaml/v3"

	"github.com/multimage-build/multimage/internal/adopt/dryrun"
	"github.com/multimage-build/multimage/internal/adopt/fact"
)

// A program of jq may have this many characters, run this long, and give this many results.
const maxQuery, queryTimeout, maxResults = 1_000, time.Second, 10_000

var (
	// yqVariable matches yq's way to read the environment.
	yqVariable = regexp.MustCompile(`\b(?:str)?env\((\w+)\)`)
	// notFollowed matches what may have no end, reads the clock, or needs the order of an object's keys, which gojq does not keep.
	notFollowed = regexp.MustCompile(`\*|\.\.|(^|[^.\w"$])(def|reduce|foreach|range|repeat|until|while|recurse|combinations|` +
		`now|\w*localtime|to_entries|keys_unsorted)\b`)
	compares = regexp.MustCompile(`\b(if|select)\b`)

	errUnknown = errors.New("the result is not known")
)

// A query is one run of jq, or of yq as far as the two have the same language.
type query struct {
	dryrun.Flags
	call      *dryrun.Call
	isYQ      bool
	variables map[string]any
}

// jq follows jq and yq. What cannot be worked out, or is null, gives a marker.
func jq(ctx context.Context, c *dryrun.Call) int {
	q := newQuery(c)
	files := q.Words[1:]
	text, err := q.run(ctx, q.Words[0], files)
	if err != nil {
		text = c.Unknown() + "\n"
	}
	if q.isYQ && q.Has("i", "inplace") && len(files) == 1 {
		c.Disk.Write(c.Abs(files[0]), fact.File{Text: text, Source: c.Real(files[0]), Edited: true})
		return 0
	}
	if q.Has("e", "exit-status") && text == "false\n" {
		return 1
	}
	return c.Println(strings.TrimSuffix(text, "\n"))
}

func newQuery(c *dryrun.Call) query {
	q := query{call: c, isYQ: strings.HasPrefix(path.Base(c.Args[0]), "yq"), variables: map[string]any{}}
	var args []string
	for rest := c.Args[1:]; len(rest) > 0; rest = rest[1:] {
		switch {
		case len(rest) > 2 && (rest[0] == "--arg" || rest[0] == "--argjson"):
			var value any = rest[2]
			if decoded, _ := decodeJSON(rest[2]); rest[0] == "--argjson" && len(decoded) == 1 { // a marker stays text
				value = decoded[0]
			}
			q.variables["$"+rest[1]], rest = value, rest[2:]
		case !q.isYQ || rest[0] != "e" && rest[0] != "eval":
			args = append(args, rest[0])
		}
	}
	q.Flags = dryrun.ShortFlags(args, "o I")
	if len(q.Words) == 0 {
		q.Words = []string{"."}
	}
	return q
}

func (q query) run(ctx context.Context, program string, files []string) (string, error) {
	parsed, err := gojq.Parse(yqVariable.ReplaceAllString(program, "env.$1"))
	hasUnknown := fact.Marker.MatchString(fmt.Sprint(q.variables))
	if err != nil || len(program) > maxQuery || notFollowed.MatchString(program) || hasUnknown && compares.MatchString(program) {
		return "", errUnknown
	}
	names := slices.Sorted(maps.Keys(q.variables))
	code, err := gojq.Compile(parsed, gojq.WithVariables(names), gojq.WithEnvironLoader(q.call.Env.List))
	if err != nil {
		return "", err
	}
	inputs, err := q.inputs(strings.Join(q.call.Lines(files), "\n"))
	if err != nil {
		return "", err
	}
	var values []any
	for _, name := range names {
		values = append(values, q.variables[name])
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	var lines []string
	for _, input := range inputs {
		results := code.RunWithContext(ctx, input, values...)
		for result, more := results.Next(); more; result, more = results.Next() {
			if _, failed := result.(error); failed || result == nil || len(lines) > maxResults {
				return "", errUnknown
			}
			lines = append(lines, q.spell(result))
		}
	}
	return strings.Join(append(lines, ""), "\n"), nil
}

// inputs returns the values that the program is run on.
func (q query) inputs(text string) (inputs []any, err error) {
	switch {
	case q.Has("n", "null-input"):
		return []any{nil}, nil
	case text == "" || slices.ContainsFunc(strings.Split(text, "\n"), fact.IsMarker):
		return nil, errUnknown
	case q.Has("R", "raw-input") && q.Has("s", "slurp"):
		return []any{text + "\n"}, nil
	case q.Has("R", "raw-input"):
		for line := range strings.SplitSeq(text, "\n") {
			inputs = append(inputs, line)
		}
	case q.isYQ:
		document, ok := parseDocument(text)
		if !ok {
			return nil, errUnknown
		}
		inputs = []any{plain(document)}
	default:
		inputs, err = decodeJSON(text)
	}
	if q.Has("s", "slurp") {
		return []any{inputs}, err
	}
	return inputs, err
}

func decodeJSON(text string) (values []any, _ error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber() // so that 1.10 is not 1.1
	for {
		var value any
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
}

// plain returns a node as gojq takes it.
func plain(n node) any {
	switch {
	case n.Kind == yaml.MappingNode:
		fields := map[string]any{}
		for _, p := range n.pairs() {
			fields[p.name] = plain(p.node)
		}
		return fields
	case n.Kind == yaml.SequenceNode:
		items := []any{}
		for _, item := range n.items() {
			items = append(items, plain(item))
		}
		return items
	case n.ShortTag() == "!!null":
		return nil
	case (n.ShortTag() == "!!int" || n.ShortTag() == "!!float") && json.Valid([]byte(n.Value)):
		return json.Number(n.Value)
	case n.ShortTag() == "!!bool":
		return n.text() == "true"
	}
	return n.text()
}

// spell returns a result as it is printed. JSON is on one line, whatever is asked.
func (q query) spell(result any) string {
	asYAML := q.isYQ && !strings.Contains(q.Last("o", "output-format"), "j")
	if text, isText := result.(string); isText && (asYAML || q.Has("r", "j", "raw-output")) {
		return text
	}
	data, _ := gojq.Marshal(result) // it takes all that gojq gives
	if _, isNumber := result.(json.Number); asYAML && !isNumber {
		data, _ = yaml.Marshal(result)
	}
	return strings.TrimSuffix(string(data), "\n")
}
