package adopt

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/shell"
)

// A shellCommand is one simple command of a RUN.
type shellCommand struct {
	words   []string
	dir     string
	env     map[string]string // the variables that the compiler reads
	unknown []string          // variables that it uses and that have no value
}

func (c shellCommand) is(words ...string) bool {
	return strings.HasPrefix(strings.Join(c.words, " ")+" ", strings.Join(words, " ")+" ")
}

func (c shellCommand) compiles() bool { return c.is("go", "build") || c.is("go", "install") }

var (
	modifiedVariable = regexp.MustCompile(`\$\{\w+[^\w}](?:\$\{\w+\}|[^}])*\}`)
	assignment       = regexp.MustCompile(`^[A-Za-z_]\w*=`)
	compilerVariable = regexp.MustCompile(`^(CGO_\w+|CC|CXX|GO(EXPERIMENT|FIPS140|FLAGS|AMD64|ARM|ARM64|BIN|PATH|PROXY|PRIVATE|NOSUMDB|WORK))$`)
)

// readShell lists the commands of a RUN, following cd and assignments. It is no
// shell: it is enough to recognise the usual ways of calling go build. Whatever
// is not recognised is reported, or left to an engine.
func readShell(run *instructions.RunCommand, in *scope, dir string) (commands []shellCommand) {
	if !run.PrependShell && len(run.CmdLine) > 0 {
		return []shellCommand{{words: run.CmdLine, dir: dir, env: in.compilerEnv()}}
	}
	script := strings.Join(run.CmdLine, " ")
	if len(run.Files) == 1 && onlyHeredoc.MatchString(script) {
		script = run.Files[0].Data
	}
	env := in.compilerEnv()
	for _, text := range splitScript(strings.ReplaceAll(script, "\\\n", "")) {
		words, unknown := shellWords(text, in)
		if len(words) > 0 && (words[0] == "export" || words[0] == "env") {
			words = words[1:]
		}
		local := in
		for ; len(words) > 0 && assignment.MatchString(words[0]); words = words[1:] {
			if local == in {
				local = in.clone()
			}
			name, value, _ := strings.Cut(words[0], "=")
			local.variables[name] = variable{value: value}
		}
		switch {
		case len(words) == 0:
			in, env = local, local.compilerEnv()
		case len(words) == 2 && words[0] == "cd":
			dir = below(dir, words[1])
		case words[0] == "set" || strings.HasPrefix(words[0], "#"):
		case local == in:
			commands = append(commands, shellCommand{words, dir, env, unknown})
		default:
			commands = append(commands, shellCommand{words, dir, local.compilerEnv(), unknown})
		}
	}
	return commands
}

// shellWords splits and expands a command.
func shellWords(text string, in *scope) (words, unknown []string) {
	lexer := shell.NewLex('\\')
	// When it splits, the lexer loses the text in front of ${NAME:-WORD}. Each of
	// those becomes a plain variable first.
	text = modifiedVariable.ReplaceAllStringFunc(text, func(reference string) string {
		value, _, _ := lexer.ProcessWord(reference, in)
		name := fmt.Sprintf("_expanded%d", len(in.variables))
		in.variables[name] = variable{value: value}
		return "${" + name + "}"
	})
	// It also drops an empty word, as in -ldflags "$UNSET", unless that is marked.
	const mark = "\x01"
	result, err := lexer.ProcessWordWithMatches(strings.NewReplacer(`"`, `"`+mark, `'`, `'`+mark).Replace(text), in)
	if err != nil {
		return strings.Fields(text), nil
	}
	for _, word := range result.Words {
		words = append(words, strings.ReplaceAll(word, mark, ""))
	}
	return words, in.unknown(text, result)
}

// onlyHeredoc matches a RUN whose whole script is a here-document.
var onlyHeredoc = regexp.MustCompile(`^<<\S+$`)

func (s *scope) compilerEnv() map[string]string {
	env := map[string]string{}
	for name, v := range s.variables {
		if v.value != "" && compilerVariable.MatchString(name) {
			env[name] = v.value
		}
	}
	return env
}

// splitScript cuts a script at each ; & | and line end that is not quoted or
// inside parentheses.
func splitScript(script string) (pieces []string) {
	var quote byte
	start, depth := 0, 0
	for i := 0; i < len(script); i++ {
		switch c := script[i]; {
		case c == '\\' && quote != '\'':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '\'' || c == '"' || c == '`':
			quote = c
		case c == '(':
			depth++
		case c == ')':
			depth = max(depth-1, 0)
		case depth == 0 && strings.IndexByte(";&|\n", c) >= 0:
			pieces, start = append(pieces, script[start:i]), i+1
		}
	}
	return append(pieces, script[start:])
}
