package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/cli/console"
	"github.com/terrace/terrace/internal/cli/local"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/api"
	"github.com/terrace/terrace/internal/source/written"
	"github.com/terrace/terrace/internal/stateops"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/trace/why"
)

// target is where a stack's runs, state and secrets are: on this machine (localTarget) or on a server (serverTarget).
// chooseTarget picks one before the command starts, and no command asks which it has.
type target interface {
	// start starts a run.
	start(ctx context.Context, o *runOptions, q run.Request) (*driver, error)
	// resume takes the plans of an earlier run to the gate, or continues a run that waits.
	resume(ctx context.Context, o *runOptions, id string) (*driver, error)
	// approve approves the deployments that wait, applies them and reports on the run.
	approve(ctx context.Context, o *approveOptions, id string) error

	// findRun finds a run by its ID.
	findRun(ctx context.Context, id string) (runController, *run.Run, error)
	// findRunToShow is findRun for a command that changes nothing. On this machine it also takes a run file.
	findRunToShow(ctx context.Context, idOrFile string) (runController, *run.Run, error)
	// runs lists the newest runs of the deployments that -d selects. A limit of 0 or less lists all.
	runs(ctx context.Context, limit int) ([]listedRun, error)
	// lag lists those of them that are behind their branch, or have changes pending.
	lag(ctx context.Context) (run.Lag, error)
	// stacksBelow returns the stacks below a folder that is no stack itself, or nil. With always, the folder may be one of them.
	stacksBelow(ctx context.Context, always bool) ([]stackBelow, error)
	// events returns the stack's audit events, oldest first. A zero time sets no limit.
	events(ctx context.Context, since, until time.Time) ([]run.Event, error)

	// outputs returns the outputs of the selected deployments, and the names of those deployments in the order to print.
	// A server sends sensitive values only if reveal is set.
	outputs(ctx context.Context, reveal bool) (map[string]map[string]cty.Value, []string, error)
	// resources searches the current states.
	resources(ctx context.Context, search resourceSearch) (foundResources, error)
	// why says why a run changes a resource, in the deployments that -d selects.
	why(ctx context.Context, runID string, component addr.Component, address string) (why.Answer, error)
	// unit returns the unit that -d and the component select.
	unit(ctx context.Context, component string) (addr.Unit, unitReader, error)
	// stateCommand carries out a command on the state of that unit, which need not have one yet.
	stateCommand(ctx context.Context, component string, c stateops.Command) (addr.Unit, stateops.Result, error)

	// secretDeployments returns the deployments that a new secret is for. The name "" stands for all, later ones too.
	secretDeployments(ctx context.Context, name string, o *secretOptions) ([]string, error)
	// secretStore opens the place where secrets are kept.
	secretStore(ctx context.Context, access local.Access) (secretStore, error)
}

// runController acts on one run, wherever that is carried out.
type runController interface {
	// Drive returns once the run has ended or needs a person.
	Drive(ctx context.Context, id string, consent pipeline.Consent) (*run.Run, error)
	Approve(ctx context.Context, r *run.Run, decisions []pipeline.Decision, ignoreAfter bool) error
	Reject(id string, decisions []pipeline.Decision) (*run.Run, error)
	Cancel(ctx context.Context, id, comment string) (*run.Run, error)
	Outputs(deployment string) (map[string]cty.Value, error)

	// conclude does what is left once the command has stopped driving the run. Its error is about writing a run file.
	conclude(ctx context.Context, r *run.Run) error
	printer() report.RunPrinter
	document(*run.Run) runDocument
}

// runDocument is a run's JSON, with the fields that a server adds to it.
type runDocument struct {
	report.Run
	Stack       string           `json:"stack,omitempty"`
	URL         string           `json:"url,omitempty"`
	Trigger     run.Trigger      `json:"trigger,omitzero"`
	Subject     string           `json:"subject,omitempty"`
	Permissions []api.Permission `json:"permissions,omitempty"`
}

// listedRun is a run as a list has it.
type listedRun struct {
	brief    run.Brief
	document any // its JSON; set only with --json
}

// unitReader reads one unit's state, and the files that its applies have written.
type unitReader interface {
	state(ctx context.Context) (*change.State, error)
	// stateFile returns a version of the state file, or the current one for version 0.
	stateFile(ctx context.Context, version int) ([]byte, error)
	// history lists the versions of the state, newest first.
	history(ctx context.Context) ([]store.StateVersion, error)
	files(ctx context.Context) ([]written.File, error)
	readFile(ctx context.Context, f written.File) ([]byte, error)
	// fileSaved is called after the user has saved a copy of a file at a path.
	fileSaved(ctx context.Context, f written.File, path string) error
}

// secretStore keeps secrets.
type secretStore interface {
	// secrets lists those that the stack may read. If a variable set is named, a server needs no stack.
	secrets(ctx context.Context, varset string) ([]store.Secret, error)
	setSecrets(ctx context.Context, names []store.SecretName, value string) error
	removeSecrets(ctx context.Context, names []store.SecretName) error
}

// Which commands work against a server. Any that is not listed uses a store on this machine, and is refused if a server is named.
var (
	localOrServerCommands = []string{
		"plan", "apply", "destroy", "drift", "approve", "reject", "cancel", "runs", "show", "logs", "output", "audit", "resources", "why",
		"secret set", "secret list", "secret rm", "state list", "state history", "state pull", "files list", "files get",
		"state show", "state mv", "state rm", "state push", "state restore", "state unlock", "force-unlock", "import",
	}
	serverOnlyCommands = []string{
		"stack add", "stack set", "stack list", "stack unlock", "stack rm", "credential add", "credential set", "credential list", "credential rm",
		"module add", "module list", "module rm",
		"user link", "user unlink", "hooks show", "hooks set", "hcp import",
		"policy-set put", "policy-set list", "policy-set rm",
	}
	// These and their subcommands run on this machine even if a server is named.
	alwaysLocalCommands = []string{
		"init", "generate", "fmt", "validate", "scan", "graph", "bundle", "providers", "ci", "doctor", "version", "help", "completion",
		"login", "logout", cobra.ShellCompRequestCmd,
	}
)

// chooseTarget is the one switch between this machine and a server.
func (inv *invocation) chooseTarget(c *cobra.Command) error {
	useServer, err := usesServer(c, &inv.options, inv.Env)
	if err != nil || !useServer {
		return err
	}
	server, err := newServerTarget(inv)
	if err != nil {
		return err
	}
	inv.target = server
	return nil
}

// usesServer decides whether a command works against a server. A flag wins over the environment.
func usesServer(c *cobra.Command, o *globalOptions, env console.Env) (bool, error) {
	name := strings.TrimPrefix(c.CommandPath(), "terrace ")
	family, _, _ := strings.Cut(name, " ")
	if slices.Contains(alwaysLocalCommands, family) || c.HasSubCommands() && family != "server" {
		return false, nil
	}
	serverOnly := slices.Contains(serverOnlyCommands, name)
	serverNamed := o.server != "" || env.Get("TERRACE_SERVER") != "" && o.store == "" && family != "server"
	storeNamed := o.store != "" || env.Get("TERRACE_STORE") != ""
	switch {
	case !serverNamed && (serverOnly || o.stack != "" && !storeNamed):
		return false, diag.Errorf("That needs a server", "Add --server URL, or set TERRACE_SERVER.")
	case !serverNamed && o.stack != "" && c.Flags().Changed("recursive"):
		return false, diag.Errorf("--stack names one stack", "Leave out --recursive.")
	case !serverNamed:
		return false, nil
	case serverOnly && o.stack != "":
		return false, diag.Errorf("terrace "+name+" takes no --stack", "See: terrace %s --help", name)
	case !serverOnly && !slices.Contains(localOrServerCommands, name):
		return false, diag.Errorf("terrace "+name+" does not work against a server",
			"It would act on a store on this machine. If you mean that, leave out --server, and unset TERRACE_SERVER or give --store.")
	}
	return true, refuseLocalFlags(c)
}

// refuseLocalFlags refuses the flags that a server would ignore, so that they do not seem to work.
func refuseLocalFlags(c *cobra.Command) error {
	for _, name := range []string{"store", "engine", "parallelism", "lock-timeout", "timing", "types", "out", "recursive"} {
		takesRecursive := slices.Contains(rolloutCommands, c.Name()) || c.Name() == "resources" || strings.HasPrefix(c.CommandPath(), "terrace stack ")
		served := name == "lock-timeout" && isStateCommand(c) || name == "recursive" && takesRecursive
		if c.Flags().Changed(name) && !served {
			return diag.Errorf("--"+name+" does not work against a server", "It is for work on this machine. Leave it out.")
		}
	}
	for _, name := range []string{"var", "var-file", "params", "connections", "preset"} {
		if c.Flags().Changed(name) && c.Name() != "plan" {
			return diag.Errorf("Against a server, only plan takes --"+name, "A server applies what is committed. Commit the value, or store it with: terrace secret set")
		}
	}
	return nil
}

// serverHandler is handler for one of serverOnlyCommands, for which chooseTarget has made sure that the target is a server.
func serverHandler(run func(c *cobra.Command, s *serverTarget, args []string) error) func(*cobra.Command, []string) error {
	return handler(func(c *cobra.Command, inv *invocation, args []string) error {
		return run(c, inv.target.(*serverTarget), args)
	})
}
