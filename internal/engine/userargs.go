package engine

import (
	"regexp"
	"slices"
	"strings"

	"github.com/mattn/go-shellwords"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine/keeper"
)

// argsVariable adds options to every command of the engine, or to one, as in TF_CLI_ARGS_state_pull.
const argsVariable = "TF_CLI_ARGS"

func argsVariableOf(in invocation) string {
	return argsVariable + "_" + strings.NewReplacer(" ", "_", "-", "_").Replace(in.name)
}

// addUserArgs decides which options from TF_CLI_ARGS a command gets. Terrace has already read the options of plan and
// apply itself, and the user did not mean them for the other commands that Terrace runs. The variables for other
// commands stay set, in case a provisioner starts an engine.
func addUserArgs(c *keeper.Command, in invocation) error {
	env, own := Variables(c.Env), argsVariableOf(in)
	c.Env = slices.DeleteFunc(c.Env, func(pair string) bool {
		return strings.HasPrefix(pair, argsVariable+"=") || strings.HasPrefix(pair, own+"=")
	})
	set := func(name, text string) {
		if text != "" {
			c.Env = append(c.Env, name+"="+text)
		}
	}
	switch {
	case in.is("init") && len(c.Backend.Files) > 0: // the keeper replaces the backend that those settings are for
		set(own, withoutOptions(env[own], "backend-config"))
	case in.is("init", "validate"):
		set(own, env[own])
	case !c.Attached && in.plan != "": // a run may be approved from another shell than it was planned in
		set(own, filterOptions(env[own], func(name string) bool { return name == "parallelism" || name == "lock-timeout" }))
	case !c.Attached:
	case in.is("plan"):
		set(own, withoutOptions(env[own], "var", "var-file"))
	case withoutOptions(env[own], "var", "var-file") != env[own]:
		return diag.Errorf(own+" sets variables",
			"The deployment's own values would override them. Unset it, and give its options after the engine's command.")
	default:
		set(own, env[own])
	}
	if c.Attached {
		set(argsVariable, withoutOptions(env[argsVariable], "var", "var-file"))
	}
	return nil
}

var plainWord = regexp.MustCompile(`^[\w=./,:@-]+$`)

// withoutOptions removes some options, with their values.
func withoutOptions(text string, names ...string) string {
	return filterOptions(text, func(name string) bool { return !slices.Contains(names, name) })
}

// filterOptions keeps some options, each with the word that follows it. If that is all of them, the text stays as it is.
func filterOptions(text string, keeps func(name string) bool) string {
	words, err := new(shellwords.Parser).Parse(text)
	if err != nil {
		return text // the engine reports the error
	}
	var kept []string
	keep := keeps("")
	for _, word := range words {
		if strings.HasPrefix(word, "-") {
			name, _, _ := strings.Cut(strings.TrimLeft(word, "-"), "=")
			keep = keeps(name)
		}
		switch {
		case !keep:
		case plainWord.MatchString(word):
			kept = append(kept, word)
		default:
			kept = append(kept, "'"+strings.ReplaceAll(word, "'", `'"'"'`)+"'")
		}
	}
	if len(kept) == len(words) {
		return text
	}
	return strings.Join(kept, " ")
}

// SetsBackend reports whether TF_CLI_ARGS_init has settings for a backend.
func SetsBackend(environ []string) bool {
	text := Variables(environ)[argsVariable+"_init"]
	return withoutOptions(text, "backend-config") != text
}
