package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/client"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/delivery"
	"github.com/terrace/terrace/internal/source/written"
)

// unitFiles are a unit's written files, in the store or on a server.
type unitFiles struct {
	unit  addr.Unit
	files []written.File
	read  func(written.File) ([]byte, error)
	// saved hears where a file has been saved.
	saved func(f written.File, at string) error
}

func (a *app) filesCommand() *cobra.Command {
	list := &cobra.Command{Use: "list", Short: "List the files", Args: takes(0, 0)}
	get := &cobra.Command{
		Use: "get PATH", Short: "Print a file, secrets and all, or save it with its mode", Args: takes(1, 1),
		Example: "  terrace files get kubeconfig -d prd --output ~/.kube/prd",
	}
	a.onFiles(list, func(u unitFiles, _ []string) error { return a.listFiles(u) })
	var out string
	var force bool
	a.onFiles(get, func(u unitFiles, args []string) error { return a.getFile(u, args[0], out, force) })
	get.Flags().StringVarP(&out, "output", "o", "", "save it as `FILE`")
	get.Flags().BoolVar(&force, "force", false, "replace the file that --output names")
	return parent("files", "Get the files that a unit's applies have written", list, get)
}

// onFiles runs a command on the files of the unit that -d and -c choose.
func (a *app) onFiles(c *cobra.Command, do func(unitFiles, []string) error) {
	a.onUnit(c, reads, func(ctx context.Context, w *workspace, u addr.Unit, args []string) error {
		files, err := pipeline.WrittenFiles(w.Store, u)
		if err != nil {
			return err
		}
		return do(unitFiles{
			unit: u, files: files,
			read:  func(f written.File) ([]byte, error) { return w.Store.Blob(f.Hash) },
			saved: func(f written.File, at string) error { return w.Fetched(ctx, u, f, at) },
		}, args)
	})
	a.orRemote(c, func(s *remote, ctx context.Context, u addr.Unit) error {
		files, err := s.files(ctx, u)
		if err != nil {
			return err
		}
		return do(files, c.Flags().Args())
	})
}

func (s *remote) files(ctx context.Context, u addr.Unit) (unitFiles, error) {
	doc, err := ofStack[report.FileList](ctx, s, unitQuery(u), "files")
	all := unitFiles{unit: u, saved: func(written.File, string) error { return nil }}
	for _, f := range doc.Files {
		mode, _ := strconv.ParseUint(f.Mode, 8, 9) // a link has none
		file := source.File{Path: f.Path, Hash: source.Hash(f.SHA256), Size: f.Size, Link: f.Link, Perm: fs.FileMode(mode)}
		if !f.ModifiedAt.IsZero() {
			file.Modified = f.ModifiedAt.UnixNano()
		}
		all.files = append(all.files, written.File{File: file})
	}
	all.read = func(f written.File) ([]byte, error) {
		query := unitQuery(u)
		query.Set("path", f.Path)
		content, err := s.Bytes(ctx, client.Path("stacks", s.stack, "files", "content")+"?"+query.Encode())
		if err == nil && source.HashOf(content) != f.Hash {
			err = diag.Errorf(f.Path+" changed while it was fetched", "An apply has just written it. Try again.")
		}
		return content, err
	}
	return all, err
}

func (a *app) listFiles(u unitFiles) error {
	return answer(a, func(h report.Header) report.FileList { return report.FileListOf(h, u.unit, u.files) }, func() {
		if len(u.files) == 0 {
			a.err.Linef("%s has written no files.", report.UnitName(u.unit))
			return
		}
		rows := [][]string{{"PATH", "MODE", "BYTES"}}
		for _, f := range u.files {
			row := []string{report.Line(f.Path), report.WrittenFileOf(f).Mode, strconv.FormatInt(f.Size, 10)}
			if f.Link != "" {
				row = []string{report.Line(f.Path + " -> " + f.Link), "link", ""}
			}
			rows = append(rows, row)
		}
		a.out.Table("", rows)
	})
}

func (a *app) getFile(u unitFiles, name, out string, force bool) error {
	f, err := u.find(name)
	if err != nil {
		return err
	}
	var content []byte
	if f.Link == "" {
		content, err = u.read(f)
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
	doc := document{Header: report.Head(a.warnings.Unique()), Unit: u.unit, File: report.WrittenFileOf(f)}
	switch {
	case out != "":
		doc.SavedAs = a.path(out)
		if err := saveFile(doc.SavedAs, f, content, force); err != nil {
			return err
		}
		if err := u.saved(f, doc.SavedAs); err != nil {
			return err
		}
		return answer(a, func(report.Header) document { return doc }, func() { a.out.Text("", "Saved "+f.Path+" as "+out+".") })
	case a.json:
		if f.Link == "" {
			content = append([]byte{}, content...) // an empty file is "", not null
			doc.Content = &content
		}
		return report.WriteJSON(a.documentOut(), doc)
	case f.Link != "":
		return diag.Errorf(f.Path+" is a link", "It leads to %s. To make the link, add --output FILE.", f.Link)
	}
	a.err.Diagnostics(a.warnings.Unique())
	_, err = os.Stdout.Write(content)
	return err
}

func (u unitFiles) find(name string) (written.File, error) {
	name = path.Clean(filepath.ToSlash(name))
	var names []string
	for _, f := range u.files {
		names = append(names, f.Path)
	}
	if i := slices.Index(names, name); i >= 0 {
		return u.files[i], nil
	}
	return written.File{}, diag.Errorf(report.UnitName(u.unit)+" has written no file named "+name,
		"A path starts at the stack's folder.%s See them all with: terrace files list", diag.Suggest(name, names))
}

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
