package engine

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/engine/keeper"
)

// invocation is an engine command line, parsed as far as Terrace needs.
type invocation struct {
	name    string // such as "plan" or "state pull"
	options int    // where in the arguments its options start
	plan    string // the saved plan that it applies, which is the last argument
}

// optionsWithValue are the options of apply that may have a file as their next argument.
var optionsWithValue = []string{"var-file", "state", "state-out", "backup", "target-file", "exclude-file"}

func invocationOf(c keeper.Command) invocation {
	isWord := func(arg string) bool { return arg != "" && !strings.HasPrefix(arg, "-") }
	first := slices.IndexFunc(c.Args, isWord)
	if first < 0 {
		return invocation{}
	}
	in := invocation{name: c.Args[first], options: first + 1}
	rest := c.Args[in.options:]
	switch {
	case len(rest) == 0:
	case slices.Contains([]string{"state", "workspace", "providers"}, in.name) && isWord(rest[0]):
		in.name += " " + rest[0]
		in.options++
	case in.name == "apply" && !slices.Contains(optionsWithValue, strings.TrimLeft(c.Args[len(c.Args)-2], "-")):
		file := rest[len(rest)-1]
		if !filepath.IsAbs(file) {
			file = filepath.Join(c.Dir, file)
		}
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			in.plan = file
		}
	}
	return in
}

func (in invocation) is(names ...string) bool { return slices.Contains(names, in.name) }

// evaluates reports whether the command evaluates the module against its state.
func (in invocation) evaluates() bool {
	return in.is("plan", "apply", "destroy", "refresh", "import", "console", "query")
}

// prepareAndRun runs a command, after adding the backend's settings, the user's options and the unit's variables.
func (s *Session) prepareAndRun(ctx context.Context, c keeper.Command) (keeper.Exit, error) {
	in := invocationOf(c)
	c.Args, c.Env = slices.Clone(c.Args), slices.Clone(c.Env)
	for _, add := range []func(*keeper.Command, invocation) error{s.addBackend, addUserArgs, s.addValues, s.addLogin} {
		if err := add(&c, in); err != nil {
			return keeper.Exit{}, err
		}
	}
	if in.evaluates() {
		defer s.hideStamp()()
	}
	return s.run(ctx, c)
}
