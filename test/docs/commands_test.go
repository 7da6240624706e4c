package docs

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/shlex"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/terrace/terrace/internal/cli"
)

// invocation finds terrace where a command may start: on a new line, or after a prompt, an operator, a YAML key or variables.
var invocation = regexp.MustCompile(`(?:^|[|&;(]|^\s*\$ |\b(?:run|script|then|do):? |^\s*- )\s*(?:sudo |[A-Z_]+=\S* )*(?:\S*bin/)?terrace( .*|$)`)

func tree() *cobra.Command {
	root := cli.Commands()
	root.InitDefaultCompletionCmd()
	return root
}

func TestCommands(t *testing.T) {
	fenced := func(text string) string { return "```sh\n" + text + "\n```" }
	enforce(t, commandsOf, 150,
		fenced("terrace aply"), fenced("terrace plan --nope"), fenced("terrace state pul"), fenced("terrace approve"),
		fenced("A=b terrace runs \\\n  --limit many"), fenced("true && terrace version; terrace nope"), fenced("x=$(terrace nope)"),
		"```console\n$ terrace nope\n```", "```yaml\n- run: terrace nope\n```", "Run `terrace plan --nope`.")
}

func commandsOf(p *page) (problems []string, seen int) {
	try := func(s snippet, whole bool) {
		for rest := s.text; ; {
			m := invocation.FindStringSubmatch(rest)
			if m == nil {
				return
			}
			seen++
			if err := accepts(m[1], whole); err != nil {
				problems = append(problems, fmt.Sprintf("%s: terrace%s: %v", p.at(s.line), m[1], err))
			}
			rest = m[1]
		}
	}
	for _, b := range p.blocks {
		lines := strings.Split(b.text, "\n")
		for i := 0; i < len(lines); i++ {
			s := snippet{lines[i], b.line + i}
			for ; strings.HasSuffix(s.text, `\`) && i+1 < len(lines); i++ {
				s.text = strings.TrimSuffix(s.text, `\`) + strings.TrimSpace(lines[i+1])
			}
			if b.language == "console" && !strings.HasPrefix(s.text, "$ ") {
				s.text, _, _ = strings.Cut(strings.TrimSpace(s.text), "  ") // Terrace explains a command that it suggests
			}
			try(s, true)
		}
	}
	for _, s := range p.spans {
		try(s, false)
	}
	return problems, seen
}

var operator = regexp.MustCompile(`^(\d?[<>]|[|&])`)

// arguments returns the words up to the end of the first command.
func arguments(line string) ([]string, error) {
	words, err := shlex.Split(line)
	if err != nil {
		return nil, err
	}
	for i, word := range words {
		if operator.MatchString(word) {
			return words[:i], nil
		}
		if last := strings.TrimRight(word, ";)"); last != word && !strings.Contains(word, "(") {
			return append(words[:i], last), nil
		}
	}
	return words, nil
}

// accepts parses a command line as Terrace would. Running text may leave out arguments and a last value.
func accepts(line string, whole bool) error {
	if strings.HasSuffix(line, `)"`) { // as in "$(terrace output)"
		line = strings.TrimSuffix(line, `"`)
	}
	args, err := arguments(line)
	if err != nil {
		return err
	}
	if !whole {
		for i, arg := range args {
			args[i] = strings.Trim(arg, "[]")
		}
		args = slices.DeleteFunc(args, func(arg string) bool { return arg == "COMMAND" || arg == "…" })
	}
	c, args, err := tree().Find(args)
	if err != nil {
		return err
	}
	c.InitDefaultHelpFlag()
	c.InitDefaultVersionFlag()
	if whole {
		err = c.ParseFlags(args)
	} else {
		c.Flags().AddFlagSet(c.InheritedFlags())
		err = c.Flags().ParseAll(args, func(*pflag.Flag, string) error { return nil })
		if errors.As(err, new(*pflag.ValueRequiredError)) {
			err = nil
		}
	}
	args = c.Flags().Args()
	switch {
	case err != nil:
		return err
	case c.HasSubCommands() && len(args) > 0:
		return fmt.Errorf("%s has no command %s", c.CommandPath(), args[0])
	case !whole || c.Flags().Changed("help"):
		return nil
	}
	return c.ValidateArgs(args)
}
