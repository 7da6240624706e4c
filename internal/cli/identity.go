package cli

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/identity"
	"github.com/terrace/terrace/internal/report"
)

func (a *app) identityCommand() *cobra.Command {
	export := &cobra.Command{
		Use: "export DIR", Short: "Write the issuer's discovery document and public keys, for static hosting", Args: takes(1, 1),
		RunE: func(c *cobra.Command, args []string) error { return a.exportIdentity(c.Context(), args[0]) },
	}
	trust := &cobra.Command{
		Use: "trust --cloud azure|aws|gcp", Short: "Print a root module that makes a cloud trust each deployment", Args: takes(0, 0),
		Example: "  terrace identity trust --cloud azure > ../trust/main.tf",
	}
	cloud := trust.Flags().String("cloud", "", "`azure`, aws or gcp")
	trust.RunE = func(c *cobra.Command, _ []string) error {
		if *cloud == "" {
			return usage(c, errors.New("say which cloud"))
		}
		return a.printTrust(c.Context(), *cloud)
	}
	rotate := &cobra.Command{Use: "rotate", Short: "Start signing with the next key", Args: takes(0, 0)}
	revoke := rotate.Flags().Bool("revoke", false, "replace every key at once, as after a leak; runs fail until the new keys are uploaded")
	rotate.RunE = func(c *cobra.Command, _ []string) error { return a.rotateKeys(c.Context(), *revoke) }
	return parent("identity", "Let clouds trust the tokens that Terrace issues", export, trust, rotate)
}

func (a *app) exportIdentity(ctx context.Context, dir string) error {
	src, err := a.readFiles(ctx)
	if err != nil {
		return err
	}
	p, err := a.open(ctx, writes)
	if err != nil {
		return err
	}
	documents, err := p.IdentityDocuments(src.Stack.Identity)
	if err != nil {
		return err
	}
	issuer := cmp.Or(src.Stack.Identity.Issuer, identity.DefaultIssuer)
	if issuer == identity.DefaultIssuer {
		a.warnings = append(a.warnings, diag.Warnf("No cloud can trust the default issuer",
			"%s never resolves. In terrace.hcl, set issuer in an identity block to the URL where you will host these files, and export again.", issuer))
	}
	var written []string
	for _, name := range slices.Sorted(maps.Keys(documents)) {
		file := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(a.path(file)), 0o755)
		if err == nil {
			err = replaceFile(a.path(file), documents[name])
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
	return answer(a, func(h report.Header) document { return document{h, issuer, written} }, func() {
		for _, name := range written {
			a.out.Linef("%s", a.out.Green("✓ wrote "+report.Line(name)))
		}
		a.out.Text("", "Serve the contents of "+dir+" at "+issuer)
	})
}

func (a *app) printTrust(ctx context.Context, cloud string) error {
	src, err := a.readFiles(ctx)
	if err != nil {
		return err
	}
	chosen, err := a.choose(src.Stack, src.Stack.DeploymentNames())
	if err != nil {
		return err
	}
	code, err := src.Trust(cloud, chosen.names, chosen.given)
	if err != nil {
		return err
	}
	type document struct {
		report.Header
		Cloud  string `json:"cloud"`
		Module string `json:"module"`
	}
	return answer(a, func(h report.Header) document { return document{h, cloud, string(code)} }, func() { a.out.Text("", string(code)) })
}

func (a *app) rotateKeys(ctx context.Context, revoke bool) error {
	p, err := a.open(ctx, writes)
	if err != nil {
		return err
	}
	id, err := p.RotateKeys(revoke)
	if err != nil {
		return err
	}
	urgency := "Do that before the next rotation."
	if revoke {
		urgency = "Until then, clouds still trust the revoked keys, and refuse every new token."
	}
	return a.done("Tokens are now signed with key " + id + ".\nExport the keys again and upload them: " + a.invocation() + " identity export DIR\n" + urgency)
}
