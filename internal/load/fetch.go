package load

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/lfs"
)

// fetch copies a stack's remote modules into its snapshot, so that later steps and a destroy read the
// same code. The engine downloads them, with the user's own credentials and mirrors.
func (ld *Loader) fetch(ctx context.Context, src *Source, blobs source.Blobs) (*source.Snapshot, error) {
	snap := src.Tree.Snapshot
	for _, remote := range src.Stack.Unfetched {
		if err := ld.runner.CheckSource(remote.Source); err != nil {
			return nil, err.At(src.Stack.NamedAt[remote])
		}
		ld.opts.Notice("Fetching " + remote.Source)
		file := hclwrite.NewEmptyFile()
		call := file.Body().AppendNewBlock("module", []string{"fetched"}).Body()
		call.SetAttributeValue("source", cty.StringVal(remote.Source))
		if remote.Version != "" {
			call.SetAttributeValue("version", cty.StringVal(remote.Version))
		}
		err := ld.InEmptyModule(ctx, src, map[string][]byte{"main.tf": file.Bytes()}, func(s *engine.Session) error {
			result, _, err := ld.runner.GetModules(ctx, s)
			if err != nil {
				return err
			}
			// The engine may go on to complain of the call's missing arguments; only the download matters.
			dir := cmp.Or(fetchedDir(s.Dir), announcedDir(s.Dir, s.Log()))
			if dir == "" {
				return diag.Errorf("Cannot fetch "+remote.Source,
					"%s\nCheck the source, and that this machine may read it.",
					engine.WithoutCallPosition(s.Hide.String(runner.WithoutPlaces(result).Error()), "main.tf", "fetched")).At(src.Stack.NamedAt[remote])
			}
			download := lfs.Download{Dir: filepath.Join(s.Dir, ".terraform", "modules", "fetched"), Name: "module", Modules: []string{dir}}
			if err := ld.runner.LFS().Fill(ctx, []lfs.Download{download}); err != nil {
				return diag.From(err)[0].At(src.Stack.NamedAt[remote])
			}
			snap, err = source.WithFetched(snap, blobs, remote, download.Dir, dir)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return snap, nil
}

// fetchedDir finds the downloaded module in the engine's manifest of modules. It returns "" if it is not there.
func fetchedDir(root string) string {
	var manifest struct {
		Modules []struct{ Key, Dir string }
	}
	text, err := os.ReadFile(filepath.Join(root, ".terraform", "modules", "modules.json"))
	if err != nil || json.Unmarshal(text, &manifest) != nil {
		return ""
	}
	for _, m := range manifest.Modules {
		if m.Key == "fetched" {
			return filepath.Join(root, m.Dir)
		}
	}
	return ""
}

// announcedDir finds the module by what the engine printed, since Terraform 1.15 writes no manifest if the call lacks an argument.
func announcedDir(root, log string) string {
	if dir := engine.DownloadedTo(log, "fetched"); dir != "" {
		return filepath.Join(root, dir)
	}
	return ""
}

// InEmptyModule runs engine commands in a throw-away folder that holds the given files and has no state.
func (ld *Loader) InEmptyModule(ctx context.Context, src *Source, files map[string][]byte, use func(*engine.Session) error) error {
	bin, err := ld.AvailableEngine(ctx, src)
	if err != nil {
		return err
	}
	return ld.runner.InEmptyModule(bin, files, use)
}
