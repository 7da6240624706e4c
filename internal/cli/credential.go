package cli

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/cli/console"
	"github.com/terrace/terrace/internal/cli/local"
	"github.com/terrace/terrace/internal/client"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/server/api"
	"github.com/terrace/terrace/internal/server/service"
	"github.com/terrace/terrace/internal/source"
)

func credentialCommand() *cobra.Command {
	return parent("credential", "Let a server read private repositories, modules and registries",
		credentialAddCommand(), credentialSetCommand(),
		&cobra.Command{
			Use: "list", Short: "List the credentials, without their secrets", Args: takes(0, 0),
			RunE: serverHandler(runCredentialList),
		},
		&cobra.Command{
			Use: "rm NAME", Short: "Remove a credential", Args: takes(1, 1),
			RunE: serverHandler(func(c *cobra.Command, s *serverTarget, args []string) error {
				if err := s.Delete(c.Context(), client.Path("credentials", args[0])); err != nil {
					return err
				}
				return s.inv.Done("Removed " + args[0] + ".")
			}),
		},
	)
}

// credentialSecrets are the parts of a credential that come from files, each by the flag --NAME-file.
var credentialSecrets = []struct{ name, what string }{
	{"token", "the token"}, {"ssh-key", "an SSH private key"}, {"known-hosts", "the host's SSH keys"},
	{"app-key", "a GitHub app's key"}, {"webhook-secret", "the secret of the host's webhooks"},
}

// credentialFlags give the parts of a credential.
type credentialFlags struct {
	username, kind, url, appID string
	stacks, cleared            []string
}

func (f *credentialFlags) add(c *cobra.Command) {
	flags := c.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.username, "username", "", "the `USER` that goes with the token")
	flags.StringVar(&f.kind, "kind", "", "plan pull requests on this `KIND` of host: github, gitlab, azure or gitea")
	flags.StringVar(&f.url, "url", "", "the base `URL` of the host's web pages, if it cannot be derived from a repository's URL")
	flags.StringVar(&f.appID, "app-id", "", "a GitHub app's `ID`")
	flags.StringSliceVar(&f.stacks, "only", nil, "only for this `STACK`; repeatable")
	for _, secret := range credentialSecrets {
		flags.String(secret.name+"-file", "", "read "+secret.what+" from `FILE`")
	}
}

// change returns the change that the flags ask for, with the secrets read from their files.
func (f *credentialFlags) change(c *cobra.Command, folder *local.Folder) (service.CredentialChange, error) {
	change := service.CredentialChange{Stacks: f.stacks}
	if c.Flags().Changed("only") && len(f.stacks) == 0 {
		return change, diag.Errorf("--only is empty", "Name a stack. To let every stack use it, run: terrace credential set NAME --clear only")
	}
	parts := map[string]*string{
		"username": ifGiven(c, "username", &f.username), "kind": ifGiven(c, "kind", &f.kind), "url": ifGiven(c, "url", &f.url), "app-id": ifGiven(c, "app-id", &f.appID),
	}
	for _, secret := range credentialSecrets {
		flag := secret.name + "-file"
		parts[secret.name] = nil
		file := c.Flags().Lookup(flag).Value.String()
		if file != "" {
			text, err := readSecretFile(flag, folder.Path(file))
			if err != nil {
				return change, err
			}
			parts[secret.name] = new(strings.TrimSpace(text))
		}
	}
	for _, name := range f.cleared {
		_, known := parts[name]
		switch {
		case c.Flags().Changed(name) || c.Flags().Changed(name+"-file"):
			return change, diag.Errorf(name+" is both set and cleared", "Give one or the other.")
		case name == "only":
			change.Stacks = []string{}
		case known:
			parts[name] = new("")
		default:
			return change, diag.Errorf("Cannot clear "+name, "--clear takes only, %s.", strings.Join(slices.Sorted(maps.Keys(parts)), ", "))
		}
	}
	change.Username, change.Kind, change.URL, change.AppID = parts["username"], (*forge.Kind)(parts["kind"]), parts["url"], parts["app-id"]
	change.Token, change.SSHKey, change.KnownHosts = parts["token"], parts["ssh-key"], parts["known-hosts"]
	change.AppKey, change.WebhookSecret = parts["app-key"], parts["webhook-secret"]
	return change, nil
}

type credentialAddOptions struct {
	credentialFlags
	name string
}

func credentialAddCommand() *cobra.Command {
	o := &credentialAddOptions{}
	c := &cobra.Command{
		Use: "add HOST", Short: "Add a credential, or replace its token; without a token or key file, the token is read from standard input", Args: takes(1, 1),
		Example: "  terrace credential add github.com/acme --kind github < token.txt",
		RunE:    serverHandler(o.run),
	}
	c.Flags().StringVar(&o.name, "name", "", "its `NAME` (default: made from the host)")
	o.add(c)
	return c
}

func (o *credentialAddOptions) run(c *cobra.Command, s *serverTarget, args []string) error {
	change, err := o.change(c, s.inv.folder)
	if err != nil {
		return err
	}
	change.Name, change.Host = o.name, args[0]
	if cmp.Or(change.Token, change.SSHKey, change.AppKey) == nil {
		token, err := readSecret(c.Context(), s.inv.Console, "the token")
		if err != nil {
			return err
		}
		change.Token = &token
	}
	return s.putCredential(c.Context(), change)
}

type credentialSetOptions struct{ credentialFlags }

func credentialSetCommand() *cobra.Command {
	o := &credentialSetOptions{}
	c := &cobra.Command{
		Use: "set NAME", Short: "Change the parts of a credential that you give; --only replaces the previous list", Args: takes(1, 1),
		Example: "  terrace credential set github.com-acme --only shop,billing",
		RunE:    serverHandler(o.run),
	}
	o.add(c)
	c.Flags().StringSliceVar(&o.cleared, "clear", nil, "remove a `PART`, named as its flag without -file, such as only or ssh-key")
	return c
}

func (o *credentialSetOptions) run(c *cobra.Command, s *serverTarget, args []string) error {
	change, err := o.change(c, s.inv.folder)
	if err != nil {
		return err
	}
	change.Name = args[0]
	return s.putCredential(c.Context(), change)
}

func (s *serverTarget) putCredential(ctx context.Context, change service.CredentialChange) error {
	stored, err := client.Send[api.Credential](ctx, s.Client, http.MethodPost, "/credentials", change)
	if err != nil {
		return err
	}
	s.inv.Warn(stored.Diagnostics...)
	return console.Answer(s.inv.Console, func(report.Header) api.Credential { return stored }, func() {
		s.inv.Out.Text("", "Stored "+stored.Name+" for "+stored.Host+". It is for "+stored.Reach()+".")
		if !stored.Added {
			s.inv.Out.Text("", "The parts that you did not give are unchanged.")
		}
		if stored.WebhookURL != "" {
			s.inv.Out.Text("", "Point the host's webhook at "+stored.WebhookURL)
		}
	})
}

func readSecretFile(flag, path string) (string, error) {
	raw, err := os.ReadFile(path)
	if err == nil {
		raw, err = source.DecodeText(raw)
	}
	if err != nil || strings.TrimSpace(string(raw)) == "" { // the message omits the name, which may be the secret given by mistake
		return "", diag.Errorf("Cannot read the file given to --"+flag, "Name a text file that is not empty, and that you may read.")
	}
	return strings.ReplaceAll(string(raw), "\r\n", "\n"), nil
}

func runCredentialList(c *cobra.Command, s *serverTarget, _ []string) error {
	doc, err := client.Get[api.Credentials](c.Context(), s.Client, "/credentials")
	if err != nil {
		return err
	}
	rows := [][]string{{"NAME", "HOST", "KIND", "FOR", "SET BY", "WHEN"}}
	for _, k := range doc.Credentials {
		rows = append(rows, []string{
			k.Name, report.Line(k.Host), cmp.Or(string(k.Kind), "-"), report.Line(k.Reach()), report.Line(k.By), report.Time(k.At),
		})
	}
	return console.Answer(s.inv.Console, func(report.Header) api.Credentials { return doc }, func() { s.inv.Out.Table("", rows) })
}
