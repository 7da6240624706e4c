package engine

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/engine/keeper"
	"github.com/terrace/terrace/internal/engine/providerhost"
)

// WhyNotHosted says what in the engine's environment rules the provider host out, or "".
func WhyNotHosted(environ []string) string {
	env := Variables(environ)
	switch {
	case !providerhost.Supported:
		return "the provider host needs Linux"
	case slices.Contains([]string{"off", "0", "false", "no"}, strings.ToLower(env["TERRACE_PROVIDER_HOST"])):
		return "TERRACE_PROVIDER_HOST is off"
	case env["TF_LOG"] != "" || env["TF_LOG_PROVIDER"] != "":
		return "only the engine can write a provider's log"
	}
	return ""
}

// HostFor has the providers of later commands hosted, for these configuration and state files, if that is safe.
func (s *Session) HostFor(texts [][]byte) {
	words := providerhost.Words{}
	for _, text := range texts {
		words.Add(text)
	}
	if words["local-exec"] {
		s.Unhost("a local-exec provisioner could start another engine")
		return
	}
	s.Host(slices.Collect(maps.Keys(words)))
}

// Host has the providers of later commands hosted, with schemas cut to the named types.
func (s *Session) Host(types []string) { s.hosted, s.types = len(s.Verified) > 0, types }

// Unhost leaves the providers of later commands to the engine, and logs why.
func (s *Session) Unhost(reason string) {
	s.hosted, s.types = false, nil
	fmt.Fprintf(&s.log, "The engine runs the providers itself: %s.\n", reason)
}

// Hosted reports whether the last plan's providers were hosted, and with which types.
func (s *Session) Hosted() (types []string, hosted bool) { return s.types, s.hosted }

// spare keeps a command from hashing verified providers, and from loading more of their schemas than it needs.
func (s *Session) spare(c *keeper.Command) {
	if len(s.Verified) == 0 {
		return
	}
	name := c.Args[0]
	switch {
	case name == "init" || name == "workspace" || name == "force-unlock" || name == "state" && c.Args[1] == "pull":
		c.Env = append(slices.Clone(c.Env), providerhost.Placeholder(s.Verified))
	case s.hosted && slices.Contains([]string{"plan", "show", "apply", "validate"}, name) || s.hosted && name == "providers" && c.Args[1] == "schema":
		// With schemas cut down the heaps are small, so collecting less often costs little memory.
		if Variables(c.Env)["GOGC"] == "" {
			c.Env = append(slices.Clone(c.Env), "GOGC=400")
		}
		c.Host = &providerhost.Config{Providers: s.Verified, Names: s.types}
	}
}

// noteHosting takes in what the keeper says of a command that was to be hosted.
func (s *Session) noteHosting(c keeper.Command, exit keeper.Exit) {
	s.report = exit.Hosted
	switch {
	case exit.Hosted != nil:
		s.types = exit.Hosted.Kept
		if c.Args[0] != "show" && c.Args[0] != "providers" {
			fmt.Fprintln(&s.log, "Terrace hosted the providers.")
		}
	case exit.NotHosted != "":
		s.Unhost(exit.NotHosted)
	}
}

// orStock runs a command that changes nothing, and again without the host if the host may have spoilt the result.
func (s *Session) orStock(ctx context.Context, name string, command func() (Result, error)) (Result, error) {
	r, err := command()
	if err != nil || ctx.Err() != nil || s.report == nil {
		return r, err
	}
	if reason := s.doubt(name, r); reason != "" {
		s.Unhost(reason)
		return command()
	}
	return r, nil
}

// doubt does not depend on the engine's wording: any error or warning that names a pruned type counts.
func (s *Session) doubt(name string, r Result) string {
	switch {
	case s.report.Trouble != "":
		return s.report.Trouble
	case r.Code > 1 || r.Failed() && (name == "show" || name == "providers"):
		return "the engine failed with the provider host"
	}
	_, stderr := streamFiles(s.Scratch, name)
	said := providerhost.Words{}
	text, _ := os.ReadFile(stderr)
	said.Add(text)
	for _, d := range r.Diagnostics {
		said.Add([]byte(d.Summary + " " + d.Detail + " " + d.Address))
	}
	if i := slices.IndexFunc(s.report.Dropped, func(name string) bool { return said[name] }); i >= 0 {
		return "it may need the schema of " + s.report.Dropped[i]
	}
	return ""
}
