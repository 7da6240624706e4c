package sandbox

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// launcher is the name under which this binary applies the sandbox to itself, and then executes the program.
	launcher = "terrace-sandbox"
	// envPrefix is put before each variable's name, so that none affects the launcher before it is sandboxed.
	envPrefix = "_"
)

// OwnPID, in a variable's value, stands for the program's process ID.
const OwnPID = "<terrace-sandbox-pid>"

// Apply makes a command that has not started run under the rules. Nil rules leave it as it is.
//
// A separate launcher process applies the rules. If a thread of this process did, it would share the program's Landlock
// domain, and the program could trace it.
func (r *Rules) Apply(cmd *exec.Cmd) {
	if r == nil {
		return
	}
	if err := Available(); err != nil {
		cmd.Err = err
		return
	}
	rules, _ := json.Marshal(r) // strings cannot fail
	env := []string{}
	for _, pair := range cmd.Env {
		if !matches(strings.SplitN(pair, "=", 2)[0], secrets) {
			env = append(env, envPrefix+r.reachable(pair))
		}
	}
	cmd.Path, cmd.Args, cmd.Env = "/proc/self/exe", slices.Concat([]string{launcher, string(rules), cmd.Path}, cmd.Args), env
}

// reachable drops from PATH the folders that cannot be read, since a search would stop at their programs.
func (r *Rules) reachable(pair string) string {
	path, ok := strings.CutPrefix(pair, "PATH=")
	if !ok {
		return pair
	}
	dirs := slices.DeleteFunc(filepath.SplitList(path), func(dir string) bool { return !filepath.IsAbs(dir) || !r.Reads(dir) })
	if len(dirs) == 0 {
		dirs = []string{"/usr/bin", "/bin"} // an empty one means the current folder
	}
	return "PATH=" + strings.Join(dirs, string(filepath.ListSeparator))
}

// Ruleset is Rules in the kernel's terms, for a process that applies the sandbox to itself.
type Ruleset struct {
	Handled uint64            `json:"handled"`
	Scoped  uint64            `json:"scoped"`
	Paths   map[string]uint64 `json:"paths"`
}
