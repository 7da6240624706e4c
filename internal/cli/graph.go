package cli

import (
	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/report"
)

func (a *app) graphCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "graph", Short: "Print the components and what each one needs", Args: takes(0, 0),
		Example: "  terrace graph --format dot | dot -Tsvg > stack.svg",
	}
	form := c.Flags().String("format", "text", "`text`, dot or mermaid")
	c.RunE = func(c *cobra.Command, _ []string) error {
		write, known := map[string]func(report.Graph){"text": a.out.GraphText, "dot": a.out.GraphDOT, "mermaid": a.out.GraphMermaid}[*form]
		if !known {
			return diag.Errorf("Unknown format "+*form, "--format takes text, dot or mermaid. For JSON, use --json.")
		}
		src, err := a.readFiles(c.Context())
		if err != nil {
			return err
		}
		for _, remote := range src.Stack.Unfetched {
			a.warnings = append(a.warnings, diag.Warnf(remote.Source+" is not fetched", "If it is a nested stack, its components are not shown."))
		}
		g := report.GraphOf(src.Stack)
		return answer(a, func(h report.Header) report.Graph { g.Header = h; return g }, func() { write(g) })
	}
	return c
}
