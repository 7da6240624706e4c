package cli

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/cli/console"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format/bundle"
	"github.com/terrace/terrace/internal/report"
)

func bundleCommand() *cobra.Command {
	return parent("bundle", "Work on a Massdriver bundle", &cobra.Command{
		Use: "build", Short: "Write each step's _massdriver_variables.tf from massdriver.yaml", Args: takes(0, 0),
		RunE: handler(runBundleBuild),
	})
}

func runBundleBuild(c *cobra.Command, inv *invocation, _ []string) error {
	ctx := c.Context()
	if _, err := os.Stat(inv.folder.Path(bundle.ManifestName)); err != nil {
		return diag.Errorf("No bundle in "+inv.folder.Dir, "It has no %s. Run this in a bundle's folder, or name one with -C DIR.", bundle.ManifestName)
	}
	tree, err := inv.folder.ReadTree(ctx)
	if err != nil {
		return err
	}
	files, diags := bundle.Build(tree)
	if err := diags.Err(); err != nil {
		return err
	}
	inv.Warn(diags...)
	type document struct {
		report.Header
		Written []string `json:"written"`
		Removed []string `json:"removed"`
	}
	doc := document{Written: []string{}, Removed: []string{}}
	root, err := os.OpenRoot(inv.folder.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := refuseHandWritten(root, files); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		old, _ := root.ReadFile(filepath.FromSlash(name))
		text := files[name]
		switch {
		case strings.ReplaceAll(string(old), "\r\n", "\n") == string(text):
		case text == nil:
			err = root.Remove(filepath.FromSlash(name))
			doc.Removed = append(doc.Removed, name)
		default:
			err = root.WriteFile(filepath.FromSlash(name), text, 0o666)
			doc.Written = append(doc.Written, name)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return diag.Errorf("Cannot write the variables file", "%v.", err).At(diag.Pos{File: name})
		}
	}
	return console.Answer(inv.Console, func(h report.Header) document { doc.Header = h; return doc }, func() {
		for _, name := range doc.Written {
			inv.Out.Text("", "Wrote "+name)
		}
		for _, name := range doc.Removed {
			inv.Out.Text("", "Removed "+name+", since the module declares every variable itself")
		}
		if len(doc.Written)+len(doc.Removed) == 0 {
			inv.Out.Text("", "The variables files are up to date.")
		}
	})
}

// refuseHandWritten refuses to replace a file that was not generated. It reads the disk, since the snapshot may lack a file that git ignores.
func refuseHandWritten(root *os.Root, files map[string][]byte) error {
	var diags diag.List
	for _, name := range slices.Sorted(maps.Keys(files)) {
		old, err := root.ReadFile(filepath.FromSlash(name))
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			diags = append(diags, diag.Errorf("Cannot read the variables file", "%v.", err).At(diag.Pos{File: name}))
		case !bundle.MayReplace(old):
			diags = append(diags, diag.Errorf("Refusing to overwrite",
				"The file does not start with a generated-file header, so it may be someone's own work. Rename it to keep its variables, or delete it.").At(diag.Pos{File: name, Line: 1}))
		}
	}
	return diags.Err()
}
