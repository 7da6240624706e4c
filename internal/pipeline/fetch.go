package pipeline

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/install"
	"github.com/terrace/terrace/internal/engine/keeper"
	"github.com/terrace/terrace/internal/redact"
	"github.com/terrace/terrace/internal/sandbox"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/lfs"
)

// fetch copies a stack's remote modules into its snapshot, so that later steps and a destroy read the
// same code. The engine downloads them, with the user's own credentials and mirrors.
func (p *Pipeline) fetch(ctx context.Context, src *Source, blobs source.Blobs) (*source.Snapshot, error) {
	snap := src.Tree.Snapshot
	for _, remote := range src.Stack.Unfetched {
		if err := p.checkSource(remote.Source); err != nil {
			return nil, err.At(src.Stack.NamedAt[remote])
		}
		p.Observer.Notice("Fetching " + remote.Source)
		file := hclwrite.NewEmptyFile()
		call := file.Body().AppendNewBlock("module", []string{"fetched"}).Body()
		call.SetAttributeValue("source", cty.StringVal(remote.Source))
		if remote.Version != "" {
			call.SetAttributeValue("version", cty.StringVal(remote.Version))
		}
		err := p.inEmptyModule(ctx, src, map[string][]byte{"main.tf": file.Bytes()}, func(s *engine.Session) error {
			result, err := p.get(ctx, s)
			if err != nil {
				return err
			}
			// The engine may go on to complain of the call's missing arguments; only the download matters.
			dir := cmp.Or(fetchedDir(s.Dir), announcedDir(s.Dir, s.Log()))
			if dir == "" {
				return diag.Errorf("Cannot fetch "+remote.Source,
					"%s\nCheck the source, and that this machine may read it.",
					generatedPlace.ReplaceAllString(s.Hide.String(unplaced(result).Error()), "")).At(src.Stack.NamedAt[remote])
			}
			download := lfs.Download{Dir: filepath.Join(s.Dir, ".terraform", "modules", "fetched"), Name: "module", Modules: []string{dir}}
			if err := p.lfs().Fill(ctx, []lfs.Download{download}); err != nil {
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

// generatedPlace matches where the engine's prose points at the generated call.
var generatedPlace = regexp.MustCompile(`\n +on main\.tf line .*\n(?: +\d+: .*\n)*\n?| "fetched" \(main\.tf:\d+\)`)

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
	for line := range strings.Lines(log) {
		if dir, found := strings.CutPrefix(strings.TrimSpace(line), "- fetched in "); found {
			return filepath.Join(root, dir)
		}
	}
	return ""
}

// unplaced returns a command's errors without their places, which are in a generated file.
func unplaced(r engine.Result) diag.List {
	var list diag.List
	for _, d := range r.Diagnostics {
		list = append(list, d.At(diag.Pos{}))
	}
	return list.Only(diag.Error)
}

// inEmptyModule runs engine commands in a throw-away folder that holds the given files and has no state.
func (p *Pipeline) inEmptyModule(ctx context.Context, src *Source, files map[string][]byte, use func(*engine.Session) error) error {
	bin, err := p.engineAtHand(ctx, src)
	if err != nil {
		return err
	}
	return p.inEmptyModuleOf(bin, files, use)
}

func (p *Pipeline) inEmptyModuleOf(bin install.Binary, files map[string][]byte, use func(*engine.Session) error) error {
	identity, err := p.Store.SpoolIdentity()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(p.temp, 0o700); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(p.temp, "module")
	if err != nil {
		return err
	}
	defer func() { _ = sandbox.Remove(dir) }()
	_, module := emptyModuleIn(dir)
	confine, err := p.confinement(module)
	if err := errors.Join(err, os.MkdirAll(module, 0o700)); err != nil {
		return err
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(module, name), content, 0o600); err != nil {
			return err
		}
	}
	env, err := p.emptyModuleEnv(dir, nil)
	if err != nil {
		return err
	}
	k, err := keeper.Start(keeper.Config{Spool: dir, Recipient: identity.Recipient().String()})
	if err != nil {
		return err
	}
	defer k.Close()
	return use(&engine.Session{Binary: bin, Keeper: k, Dir: module, Scratch: dir, Env: env, Hide: redact.New(), Confine: confine})
}
