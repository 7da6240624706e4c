package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/cli/console"
	"github.com/terrace/terrace/internal/cli/local"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/redact"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/secret"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/store"
)

// secretOptions are the flags of the secret commands. They say which secret a name means.
type secretOptions struct {
	env, all bool
	varset   string
}

func (o *secretOptions) add(c *cobra.Command) *cobra.Command {
	c.Flags().BoolVar(&o.env, "env", false, "an environment variable for the engine, not a Terraform variable")
	c.Flags().StringVar(&o.varset, "varset", "", "in the variable `SET` that store \"varset\" blocks read")
	c.Flags().BoolVar(&o.all, "all", false, "for every deployment, later ones too")
	return c
}

func secretCommand() *cobra.Command {
	var set, list, remove secretOptions
	listCommand := &cobra.Command{Use: "list", Short: "List the secrets' names", Args: takes(0, 0), RunE: handler(list.runList)}
	listCommand.Flags().StringVar(&list.varset, "varset", "", "only those of the variable `SET`")
	return parent("secret", "Keep values encrypted in the store; they are never shown again",
		set.add(&cobra.Command{Use: "set NAME", Short: "Store a secret; the value comes from standard input", Args: takes(1, 1), RunE: handler(set.runSet)}),
		listCommand,
		remove.add(&cobra.Command{Use: "rm NAME", Short: "Remove a secret", Args: takes(1, 1), RunE: handler(remove.runRemove)}),
	)
}

func (o *secretOptions) runSet(c *cobra.Command, inv *invocation, args []string) error {
	ctx, name := c.Context(), args[0]
	if err := secret.CheckName(store.SecretName{Name: name, Deployment: strings.Join(inv.options.deployments, ","), Varset: o.varset, Env: o.env}); err != nil {
		return err
	}
	deployments := []string{""} // a variable set's secret is not for one deployment
	if o.varset == "" {
		var err error
		deployments, err = inv.target.secretDeployments(ctx, name, o)
		if err != nil {
			return err
		}
	}
	value, err := readSecret(ctx, inv.Console, name)
	if err != nil {
		return err
	}
	if !redact.Hides(value) {
		inv.Warn(diag.Warnf("This secret is too short to be hidden in free text",
			"It is marked sensitive, but if a provider prints it, it will show. Use at least %d characters.", redact.MinLength))
	}
	place, err := inv.target.secretStore(ctx, local.ReadWrite)
	if err != nil {
		return err
	}
	var names []store.SecretName
	for _, d := range deployments {
		names = append(names, store.SecretName{Name: name, Deployment: d, Varset: o.varset, Env: o.env})
	}
	if err := place.setSecrets(ctx, names, value); err != nil {
		return err
	}
	return inv.Done(fmt.Sprintf("Stored %s for %s.", name, scopes(names)))
}

// readSecret reads a secret's value from standard input.
func readSecret(ctx context.Context, con *console.Console, name string) (string, error) {
	raw, err := con.ReadHidden(ctx, "Value for "+name+": ", secret.MaxSize+1)
	if err != nil {
		return "", err
	}
	if len(raw) > secret.MaxSize {
		return "", secret.CheckValue(name, string(raw))
	}
	raw, err = source.DecodeText(raw)
	if err != nil {
		return "", err
	}
	// The newline that echo adds is not part of a password, but the last newline of a key file is part of the file.
	value := string(raw)
	line := strings.TrimSuffix(strings.TrimSuffix(value, "\n"), "\r")
	if !strings.Contains(line, "\n") {
		value = line
	}
	return value, secret.CheckValue(name, value)
}

// scopes says in words which deployments or variable sets some secrets are for.
func scopes(names []store.SecretName) string {
	var words []string
	for _, n := range names {
		switch {
		case n.Varset != "":
			words = append(words, "variable set "+n.Varset)
		case n.Deployment == "":
			words = append(words, "all deployments")
		default:
			words = append(words, n.Deployment)
		}
	}
	return strings.Join(words, ", ")
}

func (o *secretOptions) runList(c *cobra.Command, inv *invocation, _ []string) error {
	ctx := c.Context()
	place, err := inv.target.secretStore(ctx, local.ReadOnly)
	if err != nil {
		return err
	}
	secrets, err := place.secrets(ctx, o.varset)
	if err != nil {
		return err
	}
	type entry struct {
		store.SecretName
		By string    `json:"by"`
		At time.Time `json:"at"`
	}
	type document struct {
		report.Header
		Secrets []entry `json:"secrets"`
	}
	entries, rows := []entry{}, [][]string{{"NAME", "KIND", "FOR", "SET BY", "WHEN"}}
	for _, s := range secrets {
		if o.varset != "" && s.Varset != o.varset || s.Deployment != "" && !inv.folder.Includes(s.Deployment) {
			continue
		}
		kind := map[bool]string{false: "variable", true: "env"}[s.Env]
		entries = append(entries, entry{s.SecretName, s.By, s.At})
		rows = append(rows, []string{s.Name, kind, report.Line(scopes([]store.SecretName{s.SecretName})), report.Line(s.By), report.Time(s.At)})
	}
	return console.Answer(inv.Console, func(h report.Header) document { return document{h, entries} }, func() { inv.Out.Table("", rows) })
}

func (o *secretOptions) runRemove(c *cobra.Command, inv *invocation, args []string) error {
	ctx, name := c.Context(), args[0]
	place, err := inv.target.secretStore(ctx, local.ReadOnly)
	if err != nil {
		return err
	}
	secrets, err := place.secrets(ctx, o.varset)
	if err != nil {
		return err
	}
	var names []store.SecretName
	for _, s := range secrets {
		if s.Name == name && s.Varset == o.varset && (s.Env || !o.env) && inv.folder.Includes(s.Deployment) {
			names = append(names, s.SecretName)
		}
	}
	// The name alone is enough for an environment secret, unless a variable has it too.
	if !o.env && slices.ContainsFunc(names, func(n store.SecretName) bool { return !n.Env }) {
		names = slices.DeleteFunc(names, func(n store.SecretName) bool { return n.Env })
	}
	switch {
	case len(names) == 0:
		return diag.Errorf("No such secret", "See what there is, and for which deployments, with: terrace secret list")
	case len(names) > 1 && len(inv.options.deployments) == 0 && !o.all:
		return diag.Errorf("Say which deployment", "%s is set for %s. Add -d, or --all.", name, scopes(names))
	}
	if err := place.removeSecrets(ctx, names); err != nil {
		return err
	}
	return inv.Done(fmt.Sprintf("Removed %s for %s.", name, scopes(names)))
}
