package cli

import (
	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/cli/console"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/report"
)

type graphOptions struct{ format string }

func graphCommand() *cobra.Command {
	o := &graphOptions{}
	c := &cobra.Command{
		Use: "graph", Short: "Print the components and what each one needs", Args: takes(0, 0),
		Example: "  terrace graph --format dot | dot -Tsvg > stack.svg",
		RunE:    handler(o.run),
	}
	c.Flags().StringVar(&o.format, "format", "text", "`text`, dot or mermaid")
	return c
}

func (o *graphOptions) run(c *cobra.Command, inv *invocation, _ []string) error {
	write, known := map[string]func(report.Graph){"text": inv.Out.GraphText, "dot": inv.Out.GraphDOT, "mermaid": inv.Out.GraphMermaid}[o.format]
	if !known {
		return diag.Errorf("Unknown format "+o.format, "--format takes text, dot or mermaid. For JSON, use --json.")
	}
	src, err := inv.folder.ReadSource(c.Context())
	if err != nil {
		return err
	}
	for _, remote := range src.Stack.Unfetched {
		inv.Warn(diag.Warnf(remote.Source+" is not fetched", "If it is a nested stack, its components are not shown."))
	}
	g := report.GraphOf(src.Stack)
	return console.Answer(inv.Console, func(h report.Header) report.Graph { g.Header = h; return g }, func() { write(g) })
}
