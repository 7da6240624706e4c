package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	xterm "golang.org/x/term"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/redact"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/store"
)

// secretFlags say which secret a name means.
type secretFlags struct {
	env, all bool
	varset   string
}

func (f *secretFlags) add(c *cobra.Command) *cobra.Command {
	c.Flags().BoolVar(&f.env, "env", false, "an environment variable for the engine, not a Terraform variable")
	c.Flags().StringVar(&f.varset, "varset", "", "in the variable `SET` that store \"varset\" blocks read")
	c.Flags().BoolVar(&f.all, "all", false, "for every deployment, later ones too")
	return c
}

func (a *app) secretCommand() *cobra.Command {
	var f secretFlags
	list := &cobra.Command{
		Use: "list", Short: "List the secrets' names", Args: takes(0, 0),
		RunE: func(c *cobra.Command, _ []string) error { return a.secretList(c.Context(), f.varset) },
	}
	list.Flags().StringVar(&f.varset, "varset", "", "only those of the variable `SET`")
	return parent("secret", "Keep values encrypted in the store; they are never shown again",
		f.add(&cobra.Command{
			Use: "set NAME", Short: "Store a secret; the value comes from standard input", Args: takes(1, 1),
			RunE: func(c *cobra.Command, args []string) error { return a.secretSet(c.Context(), args[0], f) },
		}),
		list,
		f.add(&cobra.Command{
			Use: "rm NAME", Short: "Remove a secret", Args: takes(1, 1),
			RunE: func(c *cobra.Command, args []string) error { return a.secretRemove(c.Context(), args[0], f) },
		}),
	)
}

func (a *app) secretSet(ctx context.Context, name string, f secretFlags) error {
	if err := pipeline.CheckSecretName(store.SecretName{Name: name, Deployment: strings.Join(a.deployments, ","), Varset: f.varset, Env: f.env}); err != nil {
		return err
	}
	deployments, err := a.secretDeployments(ctx, name, f)
	if err != nil {
		return err
	}
	value, err := readSecret(ctx, name)
	if err != nil {
		return err
	}
	if !redact.Hides(value) {
		a.warnings = append(a.warnings, diag.Warnf("This secret is too short to be hidden in free text",
			"It is marked sensitive, but if a provider prints it, it will show. Use at least %d characters.", redact.MinLength))
	}
	h, err := a.secretHome(ctx, writes)
	if err != nil {
		return err
	}
	var names []store.SecretName
	for _, d := range deployments {
		names = append(names, store.SecretName{Name: name, Deployment: d, Varset: f.varset, Env: f.env})
	}
	if err := h.setSecrets(ctx, names, value); err != nil {
		return err
	}
	return a.done(fmt.Sprintf("Stored %s for %s.", name, scopes(names)))
}

// secretDeployments returns those that a new secret is for; "" stands for all.
func (a *app) secretDeployments(ctx context.Context, name string, f secretFlags) ([]string, error) {
	if f.varset != "" {
		return []string{""}, nil
	}
	if a.remote != nil {
		return a.remote.secretDeployments(ctx, f.all)
	}
	src, err := a.readFiles(ctx)
	if err != nil {
		return nil, err
	}
	if _, declared := src.Stack.Variables[name]; !declared && !f.env {
		a.warnings = append(a.warnings, diag.Warnf("No variable is named "+name,
			"The secret has no effect until one is. For an environment variable, add --env.%s", diag.Suggest(name, slices.Collect(maps.Keys(src.Stack.Variables)))))
	}
	if f.all && len(a.deployments) == 0 {
		return []string{""}, nil
	}
	names, err := pick(src.Stack.DeploymentNames(), a.deployments)
	if err != nil {
		return nil, err
	}
	return names, choice{names: names, explicit: len(a.deployments) > 0}.deliberate(false)
}

func readSecret(ctx context.Context, name string) (string, error) {
	read := func() ([]byte, error) { return io.ReadAll(io.LimitReader(os.Stdin, pipeline.MaxSecret+1)) }
	if fd := int(os.Stdin.Fd()); isTerminal(os.Stdin) {
		if saved, err := xterm.GetState(fd); err == nil {
			defer func() { _ = xterm.Restore(fd, saved) }() // Ctrl-C must not leave the echo off
		}
		fmt.Fprintf(os.Stderr, "Value for %s: ", name)
		defer fmt.Fprintln(os.Stderr)
		read = func() ([]byte, error) { return xterm.ReadPassword(fd) }
	}
	raw, err := interruptibly(ctx, read)
	if err != nil {
		return "", err
	}
	if len(raw) > pipeline.MaxSecret {
		return "", pipeline.CheckSecretValue(name, string(raw))
	}
	raw, err = source.DecodeText(raw)
	if err != nil {
		return "", err
	}
	// The newline that echo adds is no part of a password, but the last one of a key file is part of the file.
	value := string(raw)
	if line := strings.TrimSuffix(strings.TrimSuffix(value, "\n"), "\r"); !strings.Contains(line, "\n") {
		value = line
	}
	return value, pipeline.CheckSecretValue(name, value)
}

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

func (a *app) secretList(ctx context.Context, varset string) error {
	h, err := a.secretHome(ctx, reads)
	if err != nil {
		return err
	}
	secrets, err := h.secrets(ctx, varset)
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
		if varset != "" && s.Varset != varset || len(a.deployments) > 0 && s.Deployment != "" && !slices.Contains(a.deployments, s.Deployment) {
			continue
		}
		kind := map[bool]string{false: "variable", true: "env"}[s.Env]
		entries = append(entries, entry{s.SecretName, s.By, s.At})
		rows = append(rows, []string{s.Name, kind, report.Line(scopes([]store.SecretName{s.SecretName})), report.Line(s.By), report.Time(s.At)})
	}
	return answer(a, func(h report.Header) document { return document{h, entries} }, func() { a.out.Table("", rows) })
}

func (a *app) secretRemove(ctx context.Context, name string, f secretFlags) error {
	h, err := a.secretHome(ctx, reads)
	if err != nil {
		return err
	}
	secrets, err := h.secrets(ctx, f.varset)
	if err != nil {
		return err
	}
	var names []store.SecretName
	for _, s := range secrets {
		if s.Name == name && s.Varset == f.varset && (s.Env || !f.env) && (len(a.deployments) == 0 || slices.Contains(a.deployments, s.Deployment)) {
			names = append(names, s.SecretName)
		}
	}
	// The name alone is enough for an environment secret, unless a variable has it too.
	if !f.env && slices.ContainsFunc(names, func(n store.SecretName) bool { return !n.Env }) {
		names = slices.DeleteFunc(names, func(n store.SecretName) bool { return n.Env })
	}
	switch {
	case len(names) == 0:
		return diag.Errorf("No such secret", "See what there is, and for which deployments, with: terrace secret list")
	case len(names) > 1 && len(a.deployments) == 0 && !f.all:
		return diag.Errorf("Say which deployment", "%s is set for %s. Add -d, or --all.", name, scopes(names))
	}
	if err := h.removeSecrets(ctx, names); err != nil {
		return err
	}
	return a.done(fmt.Sprintf("Removed %s for %s.", name, scopes(names)))
}
