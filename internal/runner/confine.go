package runner

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/sandbox"
	"github.com/terrace/terrace/internal/stack"
)

// confinement returns the restrictions for an engine that works in tree, or nil if the stack's code is trusted.
func (rn *Runner) confinement(tree string) (_ *engine.Confinement, err error) {
	if !rn.opts.Confine {
		return nil, nil
	}
	c := &engine.Confinement{Tree: tree, Policy: rn.opts.Sandbox, Read: sandbox.Certificates(rn.opts.Env)}
	if rn.opts.Sandbox != nil {
		c.Config, err = rn.cliConfig()
	}
	return c, err
}

// CheckEnv refuses the variables in a deployment's environment that untrusted code may not set.
func (rn *Runner) CheckEnv(dep *stack.Deployment, env map[string]string) error {
	var diags diag.List
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if rn.opts.Confine && sandbox.Reserved(name) {
			diags = append(diags, ReservedVariable(name).At(dep.Pos))
		}
	}
	return diags.Err()
}

// ReservedVariable is the error for an environment variable that only a server's operator may set.
func ReservedVariable(name string) diag.Diagnostic {
	return diag.Errorf("A stack cannot set "+name+" here",
		"This variable controls which code runs, or where that code comes from. Remove it from env and from the secrets, and ask the server's operator to set it.")
}

// CheckBackend refuses the local backend for untrusted code. The backend may be nil.
func (rn *Runner) CheckBackend(b *stack.Backend) error {
	if rn.opts.Confine && b != nil && b.Type == "local" {
		return diag.Errorf("A stack cannot use the local backend here",
			"It would read and write files on the server. Remove the backend block to keep state in the store, or name a remote backend.").At(b.Pos)
	}
	return nil
}

// localSource matches a module source that is an absolute path or a file URL, after any getter such as git::.
var localSource = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(?:[a-z0-9]+::)?(?:file:(?://[^/]*)?([^?]*)|((?:[a-z]:)?[/\\][^?]*))`)
})

// CheckSource refuses a module source on this machine's disk for untrusted code, unless the sandbox shares that folder.
func (rn *Runner) CheckSource(address string) *diag.Diagnostic {
	m := localSource().FindStringSubmatch(address)
	if rn.opts.Confine && m != nil {
		return rn.checkModuleFolder(m[1] + m[2])
	}
	return nil
}

func (rn *Runner) checkModuleFolder(folder string) *diag.Diagnostic {
	if rn.opts.Sandbox != nil && filepath.IsAbs(folder) && rn.opts.Sandbox.Shares(folder) {
		return nil
	}
	return new(diag.Errorf("A module lies outside the repository",
		"%s is on the server's disk. Give a relative path within the repository, or a git or registry address.", folder))
}
