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

	"github.com/terrace/terrace/internal/client"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/server/api"
	"github.com/terrace/terrace/internal/server/service"
	"github.com/terrace/terrace/internal/source"
)

func (a *app) credentialCommand() *cobra.Command {
	return parent("credential", "Let a server read private repositories, modules and registries",
		a.credentialAddCommand(), a.credentialSetCommand(),
		&cobra.Command{
			Use: "list", Short: "List the credentials, without their secrets", Args: takes(0, 0),
			RunE: func(c *cobra.Command, _ []string) error { return a.credentialList(c.Context()) },
		},
		&cobra.Command{
			Use: "rm NAME", Short: "Remove a credential", Args: takes(1, 1),
			RunE: func(c *cobra.Command, args []string) error {
				if err := a.remote.Delete(c.Context(), client.Path("credentials", args[0])); err != nil {
					return err
				}
				return a.done("Removed " + args[0] + ".")
			},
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
	flags.StringVar(&f.url, "url", "", "the `URL` where the host's pages start, if a repository's does not tell")
	flags.StringVar(&f.appID, "app-id", "", "a GitHub app's `ID`")
	flags.StringSliceVar(&f.stacks, "only", nil, "only for this `STACK`; repeatable")
	for _, secret := range credentialSecrets {
		flags.String(secret.name+"-file", "", "read "+secret.what+" from `FILE`")
	}
}

func (a *app) credentialChange(c *cobra.Command, f *credentialFlags) (service.CredentialChange, error) {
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
		if file := c.Flags().Lookup(flag).Value.String(); file != "" {
			text, err := a.readSecretFile(flag, file)
			if err != nil {
				return change, err
			}
			parts[secret.name] = new(strings.TrimSpace(text))
		}
	}
	for _, name := range f.cleared {
		switch _, known := parts[name]; {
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

func (a *app) credentialAddCommand() *cobra.Command {
	var (
		f    credentialFlags
		name string
	)
	c := &cobra.Command{
		Use: "add HOST", Short: "Add a credential, or replace its token; with no file of a token or key, the token comes from standard input", Args: takes(1, 1),
		Example: "  terrace credential add github.com/acme --kind github < token.txt",
		RunE: func(c *cobra.Command, args []string) error {
			change, err := a.credentialChange(c, &f)
			if err != nil {
				return err
			}
			change.Name, change.Host = name, args[0]
			if cmp.Or(change.Token, change.SSHKey, change.AppKey) == nil {
				token, err := readSecret(c.Context(), "the token")
				if err != nil {
					return err
				}
				change.Token = &token
			}
			return a.putCredential(c.Context(), change)
		},
	}
	c.Flags().StringVar(&name, "name", "", "its `NAME` (default: made from the host)")
	f.add(c)
	return c
}

func (a *app) credentialSetCommand() *cobra.Command {
	var f credentialFlags
	c := &cobra.Command{
		Use: "set NAME", Short: "Change the parts of a credential that you give; --only replaces the list before", Args: takes(1, 1),
		Example: "  terrace credential set github.com-acme --only shop,billing",
		RunE: func(c *cobra.Command, args []string) error {
			change, err := a.credentialChange(c, &f)
			if err != nil {
				return err
			}
			change.Name = args[0]
			return a.putCredential(c.Context(), change)
		},
	}
	f.add(c)
	c.Flags().StringSliceVar(&f.cleared, "clear", nil, "remove a `PART`, named as its flag without -file, such as only or ssh-key")
	return c
}

func (a *app) putCredential(ctx context.Context, change service.CredentialChange) error {
	stored, err := client.Send[api.Credential](ctx, a.remote.Client, http.MethodPost, "/credentials", change)
	if err != nil {
		return err
	}
	a.warnings = append(a.warnings, stored.Diagnostics...)
	return answer(a, func(report.Header) api.Credential { return stored }, func() {
		a.out.Text("", "Stored "+stored.Name+" for "+stored.Host+". It is for "+stored.Reach()+".")
		if !stored.Added {
			a.out.Text("", "What you did not give is as it was.")
		}
		if stored.WebhookURL != "" {
			a.out.Text("", "Point the host's webhook at "+stored.WebhookURL)
		}
	})
}

func (a *app) readSecretFile(flag, name string) (string, error) {
	raw, err := os.ReadFile(a.path(name))
	if err == nil {
		raw, err = source.DecodeText(raw)
	}
	if err != nil || strings.TrimSpace(string(raw)) == "" { // the name is not quoted: it may be the secret itself
		return "", diag.Errorf("Cannot read the file of --"+flag, "Name a text file that is not empty, and that you may read.")
	}
	return strings.ReplaceAll(string(raw), "\r\n", "\n"), nil
}

func (a *app) credentialList(ctx context.Context) error {
	doc, err := client.Get[api.Credentials](ctx, a.remote.Client, "/credentials")
	if err != nil {
		return err
	}
	rows := [][]string{{"NAME", "HOST", "KIND", "FOR", "SET BY", "WHEN"}}
	for _, c := range doc.Credentials {
		rows = append(rows, []string{
			c.Name, report.Line(c.Host), cmp.Or(string(c.Kind), "-"), report.Line(c.Reach()), report.Line(c.By), report.Time(c.At),
		})
	}
	return answer(a, func(report.Header) api.Credentials { return doc }, func() { a.out.Table("", rows) })
}
