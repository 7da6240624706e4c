package cli

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/cli/console"
	"github.com/terrace/terrace/internal/cli/local"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/eval"
	"github.com/terrace/terrace/internal/identity"
	"github.com/terrace/terrace/internal/report"
)

func identityCommand() *cobra.Command {
	return parent("identity", "Let clouds trust the tokens that Terrace issues", identityExportCommand(), identityTrustCommand(), identityRotateCommand())
}

func identityExportCommand() *cobra.Command {
	return &cobra.Command{
		Use: "export DIR", Short: "Write the issuer's discovery document and public keys, for static hosting", Args: takes(1, 1),
		RunE: handler(runIdentityExport),
	}
}

func runIdentityExport(c *cobra.Command, inv *invocation, args []string) error {
	ctx, dir := c.Context(), args[0]
	src, err := inv.folder.ReadSource(ctx)
	if err != nil {
		return err
	}
	p, err := inv.folder.Open(ctx, local.ReadWrite)
	if err != nil {
		return err
	}
	documents, err := eval.IssuerDocuments(p.Store, src.Stack.Identity)
	if err != nil {
		return err
	}
	issuer := cmp.Or(src.Stack.Identity.Issuer, identity.DefaultIssuer)
	if issuer == identity.DefaultIssuer {
		inv.Warn(diag.Warnf("No cloud can trust the default issuer",
			"%s never resolves. In terrace.hcl, set issuer in an identity block to the URL where you will host these files, and export again.", issuer))
	}
	var written []string
	for _, name := range slices.Sorted(maps.Keys(documents)) {
		file := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(inv.folder.Path(file)), 0o755)
		if err == nil {
			err = replaceFile(inv.folder.Path(file), documents[name])
		}
		if err != nil {
			return diag.Errorf("Cannot export to "+dir, "%v. Name a folder that you can write to.", err)
		}
		written = append(written, file)
	}
	type document struct {
		report.Header
		Issuer  string   `json:"issuer"`
		Written []string `json:"written"`
	}
	return console.Answer(inv.Console, func(h report.Header) document { return document{h, issuer, written} }, func() {
		for _, name := range written {
			inv.Out.Linef("%s", inv.Out.Green("✓ wrote "+report.Line(name)))
		}
		inv.Out.Text("", "Serve the contents of "+dir+" at "+issuer)
	})
}

type identityTrustOptions struct{ cloud string }

func identityTrustCommand() *cobra.Command {
	o := &identityTrustOptions{}
	c := &cobra.Command{
		Use: "trust --cloud azure|aws|gcp", Short: "Print a root module that makes a cloud trust each deployment", Args: takes(0, 0),
		Example: "  terrace identity trust --cloud azure > ../trust/main.tf",
		RunE:    handler(o.run),
	}
	c.Flags().StringVar(&o.cloud, "cloud", "", "`azure`, aws or gcp")
	return c
}

func (o *identityTrustOptions) run(c *cobra.Command, inv *invocation, _ []string) error {
	if o.cloud == "" {
		return usage(c, errors.New("say which cloud"))
	}
	src, err := inv.folder.ReadSource(c.Context())
	if err != nil {
		return err
	}
	chosen, problems := inv.folder.Select(src.Stack, src.Stack.DeploymentNames(), "")
	if err := inv.Check(problems); err != nil {
		return err
	}
	code, err := eval.Trust(src, o.cloud, chosen.Names, chosen.Given)
	if err != nil {
		return err
	}
	type document struct {
		report.Header
		Cloud  string `json:"cloud"`
		Module string `json:"module"`
	}
	return console.Answer(inv.Console, func(h report.Header) document { return document{h, o.cloud, string(code)} }, func() { inv.Out.Text("", string(code)) })
}

type identityRotateOptions struct{ revoke bool }

func identityRotateCommand() *cobra.Command {
	o := &identityRotateOptions{}
	c := &cobra.Command{Use: "rotate", Short: "Start signing tokens with the next key", Args: takes(0, 0), RunE: handler(o.run)}
	c.Flags().BoolVar(&o.revoke, "revoke", false, "replace every key at once, as after a leak; runs fail until the new keys are uploaded")
	return c
}

func (o *identityRotateOptions) run(c *cobra.Command, inv *invocation, _ []string) error {
	p, err := inv.folder.Open(c.Context(), local.ReadWrite)
	if err != nil {
		return err
	}
	id, err := eval.RotateKeys(p.Store, o.revoke, p.Actor())
	if err != nil {
		return err
	}
	urgency := "Do that before the next rotation."
	if o.revoke {
		urgency = "Until then, clouds still trust the revoked keys, and refuse every new token."
	}
	return inv.Done("Tokens are now signed with key " + id + ".\nExport the keys again and upload them: " + inv.prefix() + " identity export DIR\n" + urgency)
}
