package cli

import (
	"cmp"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/cli/console"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/hcp"
	"github.com/terrace/terrace/internal/hcp/origin"
	"github.com/terrace/terrace/internal/report"
)

// hcpImportOptions are the flags of hcp import.
type hcpImportOptions struct {
	hcp.Options
	hostname, organization string
}

func hcpCommand() *cobra.Command {
	var o hcpImportOptions
	c := &cobra.Command{
		Use: "import", Short: "Bring an organization's workspaces, variables and state to a server, as paused stacks",
		Long: "Bring an organization's workspaces, variables and state to a server, as paused stacks. Run it again to go on, or to fetch newer states.\n" +
			"The source's token comes from TF_TOKEN_host, from TFE_TOKEN, or from terraform login.\n\n" +
			"Exit codes: 0 all plan no change, 1 error, 2 a plan has changes, 3 something is not checked yet.",
		Args: takes(0, 0), RunE: serverHandler(o.run),
	}
	f := c.Flags()
	f.SortFlags = false
	f.StringVar(&o.organization, "organization", "", "the `NAME` of the organization to import")
	f.StringVar(&o.hostname, "hostname", origin.DefaultHost, "the `HOST` of Terraform Enterprise")
	f.StringArrayVar(&o.Projects, "project", nil, "only the workspaces of the project `NAME`, which may have *; repeatable")
	f.StringSliceVar(&o.Workspaces, "workspace", nil, "only the workspace `NAME`, which may have *; repeatable")
	f.BoolVar(&o.DryRun, "dry-run", false, "say what would be done, and change nothing")
	f.BoolVar(&o.Lock, "lock", false, "lock each workspace at the source before its state is read")
	f.StringVar(&o.Dir, "files", "hcp-import", "write the files to commit into `DIR`")
	f.StringArrayVar(&o.Checkouts, "checkout", nil, "also write them into the git checkouts at or below `DIR`; repeatable")
	f.StringVar(&o.Prefix, "prefix", "", "start the name of each new stack with `TEXT`")
	f.IntVar(&o.History, "history", 0, "copy only the `N` newest versions of each state; by default all")
	f.StringSliceVar(&o.Skip, "skip-variable", nil, "let runs start without the variable or secret `NAME`; repeatable")
	f.BoolVar(&o.NoPlan, "no-plan", false, "do not plan the stacks at the end")
	return parent("hcp", "Move from HCP Terraform or Terraform Enterprise", c)
}

func (o *hcpImportOptions) check(global globalOptions) error {
	switch {
	case o.organization == "":
		return diag.Errorf("Say which organization", "Add --organization NAME, as in a cloud block.")
	case len(global.deployments) > 0:
		return diag.Errorf("terrace hcp import takes no -d", "Choose with --workspace or --project.")
	case o.History < 0:
		return diag.Errorf("--history cannot be negative", "Give the number of versions to copy, or leave it out to copy all.")
	case o.Prefix != "" && !addr.ValidName(o.Prefix):
		return diag.Errorf("Invalid --prefix", "%s", config.NameRule)
	}
	return nil
}

func (o *hcpImportOptions) run(c *cobra.Command, s *serverTarget, _ []string) error {
	inv := s.inv
	host, err := origin.ParseHost(o.hostname)
	if err := cmp.Or(o.check(inv.options), err); err != nil {
		return err
	}
	token, err := origin.FindToken(host, inv.Env)
	if err != nil {
		return err
	}
	from, err := origin.Open(origin.Config{Host: host, Organization: o.organization, Token: token, MayLock: o.Lock && !o.DryRun})
	if err != nil {
		return err
	}
	inFolder := func(name string) string {
		if filepath.IsAbs(name) {
			return name
		}
		return filepath.Join(inv.options.chdir, name)
	}
	o.Dir = inFolder(o.Dir)
	for i, dir := range o.Checkouts {
		o.Checkouts[i] = inFolder(dir)
	}
	o.Command = (&globalOptions{server: inv.options.server}).commandPrefix()
	o.Progress = func(text string) { inv.Err.Linef("%s", inv.Err.Dim(report.Line(text))) }
	result, err := hcp.Import(c.Context(), from, s.Client, o.Options)
	if err != nil {
		return err
	}
	type document struct {
		report.Header
		*hcp.Result
	}
	inv.Warn(result.Errors...)
	if err := console.Answer(inv.Console, func(h report.Header) document { return document{h, result} }, func() { result.Print(inv.Out) }); err != nil {
		return err
	}
	return map[hcp.Outcome]error{hcp.Failed: exitError, hcp.Differs: exitChanges, hcp.Unchecked: exitWaiting}[result.Outcome]
}
