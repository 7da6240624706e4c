package cli

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/cli/console"
	"github.com/terrace/terrace/internal/client"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/server/api"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/releases"
	"github.com/terrace/terrace/internal/server/service"
)

func moduleCommand() *cobra.Command {
	return parent("module", "Publish modules in a server's registry",
		moduleAddCommand(),
		&cobra.Command{
			Use: "list [NAMESPACE/NAME/SYSTEM]", Short: "List the published modules, or the versions of one", Args: takes(0, 1),
			RunE: serverHandler(runModuleList),
		},
		moduleRemoveCommand(),
	)
}

// modulePath returns a module's path in the API.
func modulePath(address string) (string, error) {
	return "/modules" + client.Path(strings.Split(address, "/")...), catalog.CheckModuleAddress(address)
}

type moduleAddOptions struct{ service.NewModule }

func moduleAddCommand() *cobra.Command {
	o := &moduleAddOptions{}
	c := &cobra.Command{
		Use: "add [NAMESPACE/NAME/SYSTEM]", Short: "Publish a repository's version tags as a module, which every user and run may then read", Args: takes(0, 1),
		Example: "  terrace module add --repo https://github.com/acme/terraform-aws-vpc.git\n" +
			"  terrace module add acme/dns/aws --repo https://github.com/acme/infra.git --path modules/dns --tag-prefix dns/",
		RunE: serverHandler(o.run),
	}
	flags := c.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.Repo, "repo", "", "the repository's git `URL` (default: the connected one that is named terraform-SYSTEM-NAME)")
	flags.StringVar(&o.Path, "path", "", "the module's `FOLDER` in the repository")
	flags.StringVar(&o.TagPrefix, "tag-prefix", "", "the `TEXT` that its tags have before the version")
	flags.StringVar(&o.Credential, "credential", "", "also fetch with the credential of this `NAME`, though it is only for some stacks")
	return c
}

func (o *moduleAddOptions) run(c *cobra.Command, s *serverTarget, args []string) error {
	o.Address = strings.Join(args, "")
	doc, err := client.Send[api.Module](c.Context(), s.Client, http.MethodPost, "/modules", o.NewModule)
	if err != nil {
		return err
	}
	s.inv.Warn(doc.Diagnostics...)
	return console.Answer(s.inv.Console, func(report.Header) api.Module { return doc }, func() {
		s.inv.Out.Text("", "Published "+doc.Source+" from "+report.Line(doc.Repo)+".")
		if doc.Latest != "" {
			s.inv.Out.Text("", "Its latest version is "+doc.Latest+".")
		}
	})
}

func runModuleList(c *cobra.Command, s *serverTarget, args []string) error {
	if len(args) == 1 {
		return listModuleVersions(c, s, args[0])
	}
	doc, err := client.Get[api.Modules](c.Context(), s.Client, "/modules")
	if err != nil {
		return err
	}
	rows := [][]string{{"MODULE", "LATEST", "REPOSITORY", "PATH", "TAG PREFIX"}}
	for _, m := range doc.Modules {
		rows = append(rows, []string{m.Address, cmp.Or(m.Latest, "-"), report.Line(m.Repo), report.Line(m.Path), report.Line(cmp.Or(m.TagPrefix, "-"))})
		warnOfUnreadTags(s, m)
	}
	return console.Answer(s.inv.Console, func(report.Header) api.Modules { return doc }, func() { s.inv.Out.Table("", rows) })
}

func warnOfUnreadTags(s *serverTarget, m service.ModuleSummary) {
	if len(m.Problem) > 0 {
		s.inv.Warn(diag.Warnf("The tags of "+m.Address+" cannot be read", "%s", m.Problem.Error()))
	}
}

func listModuleVersions(c *cobra.Command, s *serverTarget, address string) error {
	path, err := modulePath(address)
	if err != nil {
		return err
	}
	doc, err := client.Get[api.Module](c.Context(), s.Client, path)
	if err != nil {
		return err
	}
	warnOfUnreadTags(s, doc.ModuleSummary)
	rows := [][]string{{"VERSION", "TAG", "COMMIT", "FIRST SERVED", "NOTE"}}
	for _, v := range doc.Versions {
		rows = append(rows, []string{v.Version, report.Line(cmp.Or(v.Tag, "-")), cmp.Or(v.Commit[:min(len(v.Commit), 12)], "-"), firstServed(v), v.Note()})
	}
	return console.Answer(s.inv.Console, func(report.Header) api.Module { return doc }, func() { s.inv.Out.Table("", rows) })
}

func firstServed(v releases.Version) string {
	if v.Served.IsZero() {
		return "-"
	}
	return report.Time(v.Served)
}

type moduleRemoveOptions struct{ version string }

func moduleRemoveCommand() *cobra.Command {
	o := &moduleRemoveOptions{}
	c := &cobra.Command{
		Use: "rm NAMESPACE/NAME/SYSTEM", Short: "Stop serving a module, or withdraw one of its versions", Args: takes(1, 1),
		RunE: serverHandler(o.run),
	}
	c.Flags().StringVar(&o.version, "version", "", "withdraw only this `VERSION`; it can never be served again")
	return c
}

func (o *moduleRemoveOptions) run(c *cobra.Command, s *serverTarget, args []string) error {
	path, err := modulePath(args[0])
	if err != nil {
		return err
	}
	message := "Removed " + args[0] + ". If it is published again, the versions that were served keep their files."
	if c.Flags().Changed("version") {
		version := releases.Normal(o.version)
		if version == "" {
			return diag.Errorf("Invalid version", "%q is not a version such as 1.2.0.", o.version)
		}
		path, message = path+client.Path(version), "Withdrew version "+version+" of "+args[0]+"."
	}
	if err := s.Delete(c.Context(), path); err != nil {
		return err
	}
	return s.inv.Done(message)
}
