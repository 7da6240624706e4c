package cli

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/check/rego"
	"github.com/terrace/terrace/internal/cli/console"
	"github.com/terrace/terrace/internal/client"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/api"
	"github.com/terrace/terrace/internal/server/service"
	"github.com/terrace/terrace/internal/source"
)

func policySetCommand() *cobra.Command {
	return parent("policy-set", "Enforce HCP Terraform's OPA policy sets on a server",
		policySetPutCommand(),
		&cobra.Command{Use: "list", Short: "List the policy sets", Args: takes(0, 0), RunE: serverHandler(runPolicySetList)},
		&cobra.Command{
			Use: "rm NAME", Short: "Remove a policy set", Args: takes(1, 1),
			RunE: serverHandler(func(c *cobra.Command, s *serverTarget, args []string) error {
				if err := s.Delete(c.Context(), client.Path("policy-sets", args[0])); err != nil {
					return err
				}
				return s.inv.Done("Removed " + args[0] + ".")
			}),
		},
	)
}

type policySetPutOptions struct {
	description    string
	stacks, except []string
	overridable    bool
}

func policySetPutCommand() *cobra.Command {
	o := &policySetPutOptions{}
	c := &cobra.Command{
		Use: "put NAME [FOLDER]", Short: "Add a policy set from the folder of its policies.hcl, or change the parts that you give", Args: takes(1, 2),
		Example: "  terrace policy-set put baseline ./opa --only shop,web",
		RunE:    serverHandler(o.run),
	}
	flags := c.Flags()
	flags.StringSliceVar(&o.stacks, "only", nil, "check only this `STACK`; repeatable; --only= checks every stack again")
	flags.StringSliceVar(&o.except, "except", nil, "do not check this `STACK`; repeatable; --except= removes the exceptions")
	flags.BoolVar(&o.overridable, "overridable", false, "let an approver accept a mandatory policy that fails; --overridable=false blocks again")
	flags.StringVar(&o.description, "description", "", "say in `TEXT` what the set is for")
	return c
}

func (o *policySetPutOptions) run(c *cobra.Command, s *serverTarget, args []string) error {
	change := service.PolicySetChange{
		Name: args[0], Description: ifGiven(c, "description", &o.description), Overridable: ifGiven(c, "overridable", &o.overridable),
	}
	if c.Flags().Changed("only") {
		change.Stacks = append([]string{}, o.stacks...)
	}
	if c.Flags().Changed("except") {
		change.Except = append([]string{}, o.except...)
	}
	if len(args) > 1 {
		change.Files = map[string]string{}
		if err := readPolicySet(os.DirFS(s.inv.folder.Path(args[1])), change.Files); err != nil {
			return diag.Errorf("Cannot read the policy set in "+args[1], "%v. Name the folder that has policies.hcl.", err)
		}
	}
	doc, err := client.Send[api.PolicySet](c.Context(), s.Client, http.MethodPost, "/policy-sets", change)
	if err != nil {
		return err
	}
	s.inv.Warn(doc.Diagnostics...)
	return console.Answer(s.inv.Console, func(report.Header) api.PolicySet { return doc }, func() {
		s.inv.Out.Linef("Stored %s. It is for %s.", doc.Name, reachOf(doc.PolicySet))
	})
}

// readPolicySet adds to files the text of each file that a set reads.
func readPolicySet(folder fs.FS, files map[string]string) error {
	return fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == ".terraform"):
			return fs.SkipDir
		case entry.IsDir():
			return nil
		}
		if target, err := fs.Stat(folder, name); err == nil && target.IsDir() { // leaving out its rules could let a plan pass
			return fmt.Errorf("%s is a link to a folder, and a set must hold its files itself", name)
		}
		if !rego.CountsInSet(name) {
			return nil
		}
		text, err := fs.ReadFile(folder, name)
		if err != nil {
			return err
		}
		text, err = source.DecodeText(text)
		files[name] = string(text)
		return cmp.Or(err, source.CheckEncoding(name, text).Err())
	})
}

func reachOf(set run.PolicySet) string {
	reach := cmp.Or(strings.Join(set.Stacks, ", "), "all stacks")
	if len(set.Except) > 0 {
		reach += " except " + strings.Join(set.Except, ", ")
	}
	return report.Line(reach)
}

func runPolicySetList(c *cobra.Command, s *serverTarget, _ []string) error {
	settings, err := client.Get[api.Settings](c.Context(), s.Client, "/settings")
	if err != nil {
		return err
	}
	rows := [][]string{{"NAME", "FOR", "MANDATORY POLICIES", "DESCRIPTION"}}
	for _, name := range slices.Sorted(maps.Keys(settings.PolicySets)) {
		set, effect := settings.PolicySets[name], "block"
		if set.Overridable {
			effect = "need a person"
		}
		rows = append(rows, []string{name, reachOf(set), effect, report.Line(set.Description)})
	}
	return console.Answer(s.inv.Console, func(report.Header) api.Settings { return settings }, func() { s.inv.Out.Table("", rows) })
}
