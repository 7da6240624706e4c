package cli

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/spf13/cobra"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/redact"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/report/term"
)

func (a *app) outputCommand() *cobra.Command {
	var raw, reveal bool
	c := &cobra.Command{
		Use: "output [NAME]", Short: "Print a deployment's outputs", Args: takes(0, 1),
		RunE: func(c *cobra.Command, args []string) error {
			if raw && (len(args) == 0 || a.json) {
				return diag.Errorf("--raw prints one value", "Name the output, and leave out --json.")
			}
			all, names, err := a.outputs(c.Context(), reveal)
			if err != nil {
				return err
			}
			var known []string
			for _, name := range names {
				known = slices.AppendSeq(known, maps.Keys(all[name]))
				maps.DeleteFunc(all[name], func(output string, _ cty.Value) bool { return len(args) == 1 && output != args[0] })
			}
			switch {
			case len(args) == 1 && !slices.Contains(known, args[0]):
				return noSuchOutput(args[0], known)
			case raw:
				name, err := choice{names: names}.one()
				if err != nil {
					return err
				}
				return printRaw(args[0], all[name][args[0]], reveal)
			case a.json:
				return a.outputJSON(all, reveal)
			}
			a.err.Diagnostics(a.warnings)
			a.outputText(names, all, reveal)
			return nil
		},
	}
	c.Flags().BoolVar(&raw, "raw", false, "print a string, number or bool with no quotes and no newline")
	c.Flags().BoolVar(&reveal, "show-sensitive", false, "print sensitive values too")
	return c
}

// outputs returns those of the chosen deployments, with their names. A server sends sensitive values only to be revealed.
func (a *app) outputs(ctx context.Context, reveal bool) (map[string]map[string]cty.Value, []string, error) {
	if a.remote != nil {
		return a.remote.chosenOutputs(ctx, reveal)
	}
	w, err := a.load(ctx, reads)
	if err != nil {
		return nil, nil, err
	}
	all := map[string]map[string]cty.Value{}
	for _, name := range w.names {
		all[name], err = w.LiveOutputs(ctx, w.src, name)
		if err != nil {
			return nil, nil, err
		}
	}
	return all, w.names, nil
}

func noSuchOutput(name string, known []string) error {
	if len(known) == 0 {
		return diag.Errorf("No output named "+name, "There are no outputs. They appear after terrace apply.")
	}
	slices.Sort(known)
	return diag.Errorf("No output named "+name, "There are: %s.%s", strings.Join(slices.Compact(known), ", "), diag.Suggest(name, known))
}

func printRaw(name string, value cty.Value, reveal bool) error {
	plain, marks := value.UnmarkDeep()
	if len(marks) > 0 && !reveal {
		return diag.Errorf("Output "+name+" is sensitive", "Add --show-sensitive to print it.")
	}
	text, err := convert.Convert(plain, cty.String)
	if err != nil || text.IsNull() {
		return diag.Errorf("Output "+name+" is not a string, number or bool", "Print it with --json in place of --raw.")
	}
	s := text.AsString()
	if isTerminal(os.Stdout) {
		s = term.Clean(s)
	}
	_, err = fmt.Fprint(os.Stdout, s)
	return err
}

func (a *app) outputJSON(all map[string]map[string]cty.Value, reveal bool) error {
	deployments, err := report.OutputsOf(all, reveal)
	if err != nil {
		return err
	}
	return report.WriteJSON(os.Stdout, struct {
		report.Header
		Deployments map[string]map[string]report.Output `json:"deployments"`
	}{report.Head(a.warnings), deployments})
}

func (a *app) outputText(names []string, all map[string]map[string]cty.Value, reveal bool) {
	for _, name := range names {
		indent := ""
		if len(names) > 1 {
			indent = "  "
			a.out.Linef("%s", a.out.Bold(name))
		}
		if len(all[name]) == 0 {
			a.out.Linef("%s%s", indent, a.out.Dim("(no outputs)"))
		}
		printOutputs(a.out, indent, all[name], reveal)
	}
}

func printOutputs(out report.Printer, indent string, outputs map[string]cty.Value, reveal bool) {
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		text := redact.Mask
		if plain, _ := outputs[name].UnmarkDeep(); reveal {
			text = string(hclwrite.TokensForValue(plain).Bytes())
		} else if !outputs[name].IsMarked() {
			text = string(hclwrite.TokensForValue(pipeline.Masked(outputs[name])).Bytes())
		}
		out.Text(indent, name+" = "+text)
	}
}
