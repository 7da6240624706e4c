package stateops

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/redact"
	"github.com/terrace/terrace/internal/stack"
)

// engineCommand is what the user passed to exec.
type engineCommand struct {
	args    []string
	name    string      // the first argument that is not an option
	applies bool        // it changes real resources
	phase   stack.Phase // whose credentials it runs with
}

// parseCommand classifies the engine's arguments, and refuses those that exec does not allow.
func parseCommand(args []string, ungated bool) (engineCommand, error) {
	c := engineCommand{args: args, phase: stack.Planning}
	if i := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") && arg != "" }); i >= 0 {
		c.name = args[i]
	}
	c.applies = c.name == "apply" || c.name == "destroy" || c.name == "test"
	switch {
	case slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(strings.TrimLeft(arg, "-"), "chdir=") }):
		return c, diag.Errorf("exec runs in the unit's own folder", "Leave out -chdir, and choose the unit with -C, -d and -c.")
	case c.applies && !ungated:
		return c, diag.Errorf("That would bypass the gate",
			"The engine's own %s changes real resources with no checks and no approval. To run it anyway, add --ungated; this is recorded in the audit log.", c.name)
	case c.applies, writesState(args):
		c.phase = stack.Applying
	}
	return c, nil
}

// writesState reports whether an engine command changes a state or its lock. The credentials for plans may not be
// allowed to do that.
func writesState(args []string) bool {
	return isOneOf(args, "import", "refresh", "taint", "untaint", "force-unlock",
		"state mv", "state move", "state rm", "state remove", "state push", "state replace-provider", "workspace new", "workspace delete")
}

// isOneOf reports whether the engine's arguments, ignoring options, start with one of the commands.
func isOneOf(args []string, commands ...string) bool {
	words := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "-") })
	line := strings.Join(words, " ") + " "
	return slices.ContainsFunc(commands, func(command string) bool { return strings.HasPrefix(line, command+" ") })
}

// commandLine formats a command for the audit log. It masks known secrets, and the values of options that often hold
// secrets.
func commandLine(args []string, hide *redact.Redactor) string {
	words := slices.Clone(args)
	for i, word := range args {
		for _, option := range []string{"var", "backend-config"} {
			setting, joined := strings.CutPrefix(strings.TrimLeft(word, "-"), option+"=")
			if name, _, assigns := strings.Cut(setting, "="); assigns && (joined || i > 0 && strings.TrimLeft(args[i-1], "-") == option) {
				words[i] = strings.TrimSuffix(word, setting) + name + "=" + redact.Mask
			}
		}
	}
	return hide.String(strings.Join(words, " "))
}

// namedPaths are the arguments of a command read as relative paths, and made relative to the stack's folder. Any
// argument may be a file name.
type namedPaths []string

func pathsIn(args []string, moduleDir string) (names namedPaths) {
	for _, word := range args {
		if strings.HasPrefix(word, "-") {
			_, word, _ = strings.Cut(word, "=")
		}
		if word != "" && !filepath.IsAbs(word) {
			names = append(names, path.Join(moduleDir, filepath.ToSlash(word)))
		}
	}
	return names
}

// covers reports whether a name is one of the paths, below one, or a folder on the way to one.
func (n namedPaths) covers(name string) bool {
	return slices.ContainsFunc(n, func(named string) bool {
		return named == name || strings.HasPrefix(name, named+"/") || strings.HasPrefix(named, name+"/")
	})
}
