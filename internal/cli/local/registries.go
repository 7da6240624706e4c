package local

import (
	"maps"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/client"
	"github.com/terrace/terrace/internal/runner"
)

// registries returns the servers that the user is signed in to, so that a run on this machine can download their modules.
func (f *Folder) registries() (all []runner.Registry, _ error) {
	tokens := client.Tokens{ConfigDir: f.console.UserConfigDir}.All()
	address, err := client.Address(f.console.Env.Get("TERRACE_SERVER"), false)
	if token := f.console.Env.Get("TERRACE_TOKEN"); err == nil && token != "" {
		tokens[address] = token
	}
	for _, address := range slices.Sorted(maps.Keys(tokens)) {
		if host, secure := strings.CutPrefix(address, "https://"); secure { // the engines speak nothing else
			all = append(all, runner.Registry{Host: host, Token: strings.TrimSpace(tokens[address])})
		}
	}
	return all, nil
}
