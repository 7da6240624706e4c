package cli

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/cli/console"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/delivery"
	"github.com/terrace/terrace/internal/source/written"
)

func filesCommand() *cobra.Command {
	return parent("files", "Get the files that a unit's applies have written", filesListCommand(), filesGetCommand())
}

type filesListOptions struct{ unitOptions }

func filesListCommand() *cobra.Command {
	o := &filesListOptions{}
	return o.add(&cobra.Command{Use: "list", Short: "List the files", Args: takes(0, 0), RunE: handler(o.run)})
}

func (o *filesListOptions) run(c *cobra.Command, inv *invocation, _ []string) error {
	u, reader, err := inv.target.unit(c.Context(), o.component)
	if err != nil {
		return err
	}
	files, err := reader.files(c.Context())
	if err != nil {
		return err
	}
	return console.Answer(inv.Console, func(h report.Header) report.FileList { return report.FileListOf(h, u, files) }, func() {
		if len(files) == 0 {
			inv.Err.Linef("%s has written no files.", report.UnitName(u))
			return
		}
		rows := [][]string{{"PATH", "MODE", "BYTES"}}
		for _, f := range files {
			row := []string{report.Line(f.Path), report.WrittenFileOf(f).Mode, strconv.FormatInt(f.Size, 10)}
			if f.Link != "" {
				row = []string{report.Line(f.Path + " -> " + f.Link), "link", ""}
			}
			rows = append(rows, row)
		}
		inv.Out.Table("", rows)
	})
}

type filesGetOptions struct {
	unitOptions
	output string
	force  bool
}

func filesGetCommand() *cobra.Command {
	o := &filesGetOptions{}
	c := o.add(&cobra.Command{
		Use: "get PATH", Short: "Print a file, including its secrets, or save it with its permissions", Args: takes(1, 1),
		Example: "  terrace files get kubeconfig -d prd --output ~/.kube/prd",
		RunE:    handler(o.run),
	})
	c.Flags().StringVarP(&o.output, "output", "o", "", "save it as `FILE`")
	c.Flags().BoolVar(&o.force, "force", false, "replace the file that --output names")
	return c
}

func (o *filesGetOptions) run(c *cobra.Command, inv *invocation, args []string) error {
	ctx := c.Context()
	u, reader, err := inv.target.unit(ctx, o.component)
	if err != nil {
		return err
	}
	files, err := reader.files(ctx)
	if err != nil {
		return err
	}
	f, err := findFile(u, files, args[0])
	if err != nil {
		return err
	}
	var content []byte
	if f.Link == "" {
		content, err = reader.readFile(ctx, f)
		if err != nil {
			return err
		}
	}
	type document struct {
		report.Header
		addr.Unit
		File    report.WrittenFile `json:"file"`
		Content *[]byte            `json:"content_base64,omitempty"`
		SavedAs string             `json:"saved_as,omitempty"`
	}
	doc := document{Header: report.Head(inv.Warnings.Unique()), Unit: u, File: report.WrittenFileOf(f)}
	switch {
	case o.output != "":
		doc.SavedAs = inv.folder.Path(o.output)
		if err := saveFile(doc.SavedAs, f, content, o.force); err != nil {
			return err
		}
		if err := reader.fileSaved(ctx, f, doc.SavedAs); err != nil {
			return err
		}
		return console.Answer(inv.Console, func(report.Header) document { return doc }, func() { inv.Out.Text("", "Saved "+f.Path+" as "+o.output+".") })
	case inv.JSON:
		if f.Link == "" {
			content = append([]byte{}, content...) // an empty file is "", not null
			doc.Content = &content
		}
		return report.WriteJSON(inv.Document, doc)
	case f.Link != "":
		return diag.Errorf(f.Path+" is a link", "It leads to %s. To make the link, add --output FILE.", f.Link)
	}
	inv.Err.Diagnostics(inv.Warnings.Unique())
	_, err = inv.Stdout.Write(content)
	return err
}

func findFile(u addr.Unit, files []written.File, name string) (written.File, error) {
	name = path.Clean(filepath.ToSlash(name))
	var names []string
	for _, f := range files {
		if f.Path == name {
			return f, nil
		}
		names = append(names, f.Path)
	}
	return written.File{}, diag.Errorf(report.UnitName(u)+" has written no file named "+name,
		"A path starts at the stack's folder.%s See them all with: terrace files list", diag.Suggest(name, names))
}

// saveFile replaces an existing file only with force, or if it already has the same content.
func saveFile(file string, f written.File, content []byte, force bool) error {
	there, unread := os.ReadFile(file)
	err := delivery.Save(file, f, content, force || unread == nil && source.HashOf(there) == f.Hash)
	switch {
	case errors.Is(err, fs.ErrExist) && !force:
		return diag.Errorf(file+" is there already", "Give --output another name, or add --force to replace it.")
	case err != nil:
		return diag.Errorf("Cannot save the file", "%v. Give --output a file that you can write.", err)
	}
	return nil
}
