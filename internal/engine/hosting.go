package engine

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/terrace/terrace/internal/engine/journal"
	"github.com/terrace/terrace/internal/engine/keeper"
	"github.com/terrace/terrace/internal/engine/providerhost"
)

// WhyNotHosted returns the reason why the provider host cannot be used with an environment, or "" if it can.
func WhyNotHosted(environ []string) string {
	env := Variables(environ)
	switch {
	case !providerhost.Supported:
		return "the provider host needs Linux"
	case isOff(env["TERRACE_PROVIDER_HOST"]):
		return "TERRACE_PROVIDER_HOST is off"
	case env["TF_LOG"] != "" || env["TF_LOG_PROVIDER"] != "":
		return "TF_LOG or TF_LOG_PROVIDER is set, and only the engine can write a provider's log"
	}
	return ""
}

// HostFor turns the provider host on for later commands. The schemas keep the types that the configuration files and the
// state mention.
func (s *Session) HostFor(configuration [][]byte, state []byte) {
	words := providerhost.Words{}
	for _, text := range configuration {
		words.Add(text)
	}
	s.ahead, s.hasMeta = nil, words["provider_meta"]
	words.Add(state)
	s.Host(slices.Collect(maps.Keys(words)))
}

// ReadAhead lets later plans read the objects that a state has for some blocks before the engine asks for them.
// It calls blocks only if a plan can read ahead.
func (s *Session) ReadAhead(state []byte, blocks func() []string) {
	s.ahead = sync.OnceValue(func() *providerhost.Prefetch {
		return &providerhost.Prefetch{State: state, Blocks: blocks(), ByModule: s.hasMeta}
	})
}

// Host turns the provider host on for later commands. The schemas keep only the named types.
func (s *Session) Host(types []string) { s.hosted, s.types = len(s.Verified) > 0, types }

// Unhost lets the engine start the providers of later commands itself, and logs why.
func (s *Session) Unhost(reason string) {
	s.hosted, s.types = false, nil
	fmt.Fprintf(&s.log, "The engine runs the providers itself: %s.\n", reason)
}

// Hosted reports whether the last plan's providers were hosted, and with which types.
func (s *Session) Hosted() (types []string, hosted bool) { return s.types, s.hosted }

// useVerifiedProviders saves a command from hashing the verified providers, and from loading more of their schemas than
// it needs.
func (s *Session) useVerifiedProviders(c *keeper.Command) {
	if len(s.Verified) == 0 {
		return
	}
	name := c.Args[0]
	switch {
	case callsNoProvider(c.Args):
		c.Env = append(slices.Clone(c.Env), providerhost.Placeholder(s.Verified))
	case s.hosted && slices.Contains([]string{"plan", "show", "apply", "validate"}, name) || s.hosted && name == "providers" && c.Args[1] == "schema":
		c.Host = &providerhost.Config{Providers: s.Verified, Names: s.types, Paced: isPaced(c.Args), Skip: s.skip, Board: s.Board}
		if s.ahead != nil && c.Host.Paced && len(s.skip) == 0 && !slices.ContainsFunc(c.Args, narrowsPlan) {
			c.Host.Ahead = s.ahead()
		}
		if name == "apply" && !isOff(Variables(c.Env)["TERRACE_JOURNAL"]) {
			machine, _ := os.Hostname()
			c.Journal = &journal.Start{Host: machine, Encrypted: s.applying.Encrypted, Needs: s.applying.Needs}
			c.Host.LookAlikes = s.applying.LookAlikes
		}
	}
}

func callsNoProvider(args []string) bool {
	return slices.Contains([]string{"init", "workspace", "force-unlock"}, args[0]) || args[0] == "state" && args[1] == "pull"
}

func isOff(setting string) bool {
	return slices.Contains([]string{"off", "0", "false", "no"}, strings.ToLower(setting))
}

// narrowsPlan reports whether an option keeps the engine from reading some resources.
func narrowsPlan(option string) bool {
	return strings.HasPrefix(option, "-target") || strings.HasPrefix(option, "-exclude")
}

// isPaced reports whether a command is a plan that reads resources, and whose parallelism the user has left open.
func isPaced(args []string) bool {
	return args[0] == "plan" && !slices.ContainsFunc(args, func(arg string) bool {
		return arg == "-refresh=false" || strings.HasPrefix(arg, "-parallelism")
	})
}

// recordHosting saves the provider host's report on a command, or the reason why the host was not used.
func (s *Session) recordHosting(c keeper.Command, exit keeper.Exit) {
	s.report = exit.Hosted
	if exit.JournalErr != "" {
		fmt.Fprintf(&s.log, "The journal of this apply is not whole: %s.\n", exit.JournalErr)
	}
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

// retryWithoutHost runs a command that changes nothing. If the provider host may have affected the result, it runs the
// command again without the host.
func (s *Session) retryWithoutHost(ctx context.Context, name string, command func() (Result, error)) (Result, error) {
	r, err := command()
	if err != nil || ctx.Err() != nil || s.report == nil {
		return r, err
	}
	if reason := s.reasonToRetry(name, r); reason != "" {
		s.Unhost(reason)
		return command()
	}
	return r, nil
}

// reasonToRetry says how the provider host may have affected a result, or returns "". It does not depend on the
// engine's wording: any error or warning counts that names a type which the host removed from a schema.
func (s *Session) reasonToRetry(name string, r Result) string {
	switch {
	case s.report.Trouble != "":
		return s.report.Trouble
	case r.Code > 1 || r.Failed() && (name == "show" || name == "providers"):
		return "the engine failed with the provider host"
	}
	_, stderr := streamFiles(s.Scratch, name)
	mentioned := providerhost.Words{}
	text, _ := os.ReadFile(stderr)
	mentioned.Add(text)
	for _, d := range r.Diagnostics {
		mentioned.Add([]byte(d.Summary + " " + d.Detail + " " + d.Address))
	}
	if i := slices.IndexFunc(s.report.Dropped, func(name string) bool { return mentioned[name] }); i >= 0 {
		return "it may need the schema of " + s.report.Dropped[i]
	}
	return ""
}
