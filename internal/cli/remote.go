package cli

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/client"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/server/api"
	"github.com/terrace/terrace/internal/source"
)

// remote is the server that a command works against.
type remote struct {
	*client.Client
	app   *app
	stack string // once it is known
}

// How commands stand to a server. One that is not listed uses the local store, and is refused.
var (
	served = []string{
		"plan", "apply", "destroy", "drift", "approve", "reject", "cancel", "runs", "show", "logs", "output", "audit",
		"secret set", "secret list", "secret rm", "state list", "state history", "state pull", "files list", "files get",
	}
	onlyServed = []string{"stack add", "stack set", "stack list", "stack rm", "credential add", "credential set", "credential list", "credential rm"}
	storeless  = []string{
		"init", "generate", "validate", "scan", "graph", "bundle", "providers", "ci", "doctor", "version", "help", "completion",
		"login", "logout", cobra.ShellCompRequestCmd,
	}
)

// chooseServer decides whether the command works against a server. A flag outranks the environment.
func (a *app) chooseServer(c *cobra.Command) error {
	name := strings.TrimPrefix(c.CommandPath(), "terrace ")
	family, _, _ := strings.Cut(name, " ")
	named := a.serverFlag != "" || os.Getenv("TERRACE_SERVER") != "" && a.storeFlag == "" && family != "server"
	switch {
	case slices.Contains(storeless, family) || c.HasSubCommands() && family != "server":
		return nil
	case !named && (a.stackFlag != "" && !a.storeNamed() || slices.Contains(onlyServed, name)):
		return diag.Errorf("That needs a server", "Add --server URL, or set TERRACE_SERVER.")
	case !named && a.stackFlag != "" && c.Flags().Changed("recursive"):
		return diag.Errorf("--stack names one stack", "Leave out --recursive.")
	case !named:
		return nil
	case a.stackFlag != "" && slices.Contains(onlyServed, name):
		return diag.Errorf("terrace "+name+" takes no --stack", "See: terrace %s --help", name)
	case !slices.Contains(served, name) && !slices.Contains(onlyServed, name):
		return diag.Errorf("terrace "+name+" does not work against a server",
			"It would act on a store on this machine. If you mean that, leave out --server, and unset TERRACE_SERVER or give --store.")
	}
	if err := refuseLocalFlags(c); err != nil {
		return err
	}
	address, err := a.serverAddress(nil)
	if err != nil {
		return err
	}
	token := os.Getenv("TERRACE_TOKEN")
	if token == "" {
		token, err = client.SavedToken(address)
		if err != nil {
			return err
		}
	}
	a.remote = &remote{app: a, stack: cmp.Or(a.stackFlag, os.Getenv("TERRACE_STACK"))}
	a.remote.Client, err = client.New(address, token)
	return err
}

func (a *app) serverAddress(args []string) (string, error) {
	text := cmp.Or(strings.Join(args, ""), a.serverFlag, os.Getenv("TERRACE_SERVER"))
	if text == "" {
		return "", diag.Errorf("Say which server", "Give its URL, or set TERRACE_SERVER.")
	}
	return client.Address(text, os.Getenv(client.PlainHTTP) == "1")
}

// refuseLocalFlags keeps a flag that a server would ignore from seeming to work.
func refuseLocalFlags(c *cobra.Command) error {
	for _, name := range []string{"store", "engine", "parallelism", "lock-timeout", "timing", "types", "out", "recursive"} {
		if c.Flags().Changed(name) {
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

// stackPath returns a path below that of the stack which the command is about.
func (s *remote) stackPath(ctx context.Context, below ...string) (path string, err error) {
	if s.stack == "" {
		s.stack, err = s.guessStack(ctx)
	}
	return client.Path(append([]string{"stacks", s.stack}, below...)...), err
}

// ofStack reads a document about the stack.
func ofStack[Doc any](ctx context.Context, s *remote, query url.Values, below ...string) (doc Doc, err error) {
	path, err := s.stackPath(ctx, below...)
	if err != nil {
		return doc, err
	}
	return client.Get[Doc](ctx, s.Client, path+"?"+query.Encode())
}

func (s *remote) guessStack(ctx context.Context) (string, error) {
	tree, err := source.Settings(ctx, s.app.dir)
	if err != nil {
		return "", err
	}
	if cfg, diags := config.Read(tree); diags.HasErrors() || cfg.Name != "" {
		return cfg.Name, diags.Err()
	}
	stacks, err := s.stacks(ctx)
	if err != nil {
		return "", err
	}
	top, inside := repositoryAround(s.app.dir)
	repos := slices.AppendSeq([]string{top}, maps.Values(git.Remotes(ctx, s.app.dir)))
	var all, here []string
	for _, k := range stacks {
		all = append(all, k.Name)
		if k.Path == inside && slices.ContainsFunc(repos, func(repo string) bool { return forge.SameRepo(repo, k.Repo) }) {
			here = append(here, k.Name)
		}
	}
	if len(here) == 0 {
		here = all
	}
	switch len(here) {
	case 0:
		return "", diag.Errorf(s.URL+" has no stack that you may see", "Ask an administrator for a role, or connect one with: terrace stack add")
	case 1:
		return here[0], nil
	}
	const most = 20
	if len(here) > most {
		here = append(here[:most], "and others")
	}
	return "", diag.Errorf("Say which stack", "Add --stack with one of: %s.", strings.Join(here, ", "))
}

func (s *remote) stacks(ctx context.Context) (all []api.ListedStack, _ error) {
	for after := ""; ; {
		page, err := client.Get[api.Stacks](ctx, s.Client, "/stacks?limit=500&after="+url.QueryEscape(after))
		all, after = append(all, page.Stacks...), page.Next
		if err != nil || after == "" {
			return all, err
		}
	}
}
