package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/providerstore"
	"github.com/terrace/terrace/internal/stack"
)

// isolatesInit reports whether a unit's own init is not trusted. It then gets no credentials, and adds nothing to shared
// caches.
func (rn *Runner) isolatesInit() bool { return rn.opts.Confine || len(rn.opts.Credentials) > 0 }

// initIsolated runs the unit's init with providers from the provider store. The unit's code is not trusted, so nothing that
// this init installs is kept: the links and the lock file are written again afterwards.
func (p *providerInstaller) initIsolated(ctx context.Context, o engine.InitOptions, r providerstore.Request) error {
	s := p.session
	r.Module += fmt.Sprint(r.Needs) // otherwise a pull request could choose the versions that its base branch gets
	selection, err := p.selectAndInstall(ctx, r)
	if err != nil {
		return err
	}
	if err := errors.Join(s.Folder.Unready(), p.use(selection, true)); err != nil {
		return err
	}
	if err := s.runInit(ctx, o); err != nil {
		return err
	}
	after, err := p.readLock()
	if err != nil {
		return err
	}
	// A backend's state, or a test, may need more.
	for address := range after {
		if _, known := r.Needs[address]; !known {
			r.Needs[address], selection = nil, nil
		}
	}
	if selection == nil {
		selection, err = p.selectAndInstall(ctx, r)
		if err != nil {
			return err
		}
	}
	if err := p.use(selection, false); err != nil {
		return err
	}
	return s.Folder.Initialized()
}

// selectAndInstall selects providers. Those that the provider store lacks are installed by an init in a module that only
// requires them, so that none of the stack's code runs.
func (p *providerInstaller) selectAndInstall(ctx context.Context, r providerstore.Request) (*providerstore.Selection, error) {
	s := p.session
	selection := s.runner.providers.Select(ctx, r)
	if err := p.checkAllowed(slices.AppendSeq(slices.Clone(selection.Missing), maps.Keys(selection.Locked(false)))); err != nil {
		return nil, err
	}
	done, err := selection.Reserve(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	if len(selection.Missing) == 0 {
		return selection, nil
	}
	s.progress("installing providers")
	return selection, s.runner.InEmptyModule(s.Engine.Binary, moduleRequiring(selection, s.Engine.Binary.Name), func(empty *engine.Session) error {
		selection.Dir = empty.Dir
		defer func() { selection.Dir = r.Dir }()
		return p.installMissing(ctx, empty, selection)
	})
}

// moduleRequiring returns the files of a module that only requires the selection's missing providers.
func moduleRequiring(selection *providerstore.Selection, name stack.EngineName) map[string][]byte {
	file, lock := hclwrite.NewEmptyFile(), providerstore.Lock{}
	required := file.Body().AppendNewBlock("terraform", nil).Body().AppendNewBlock("required_providers", nil).Body()
	for i, address := range selection.Missing {
		need := map[string]cty.Value{"source": cty.StringVal(address)}
		if versions := selection.Needs[address]; len(versions) > 0 {
			need["version"] = cty.StringVal(strings.Join(versions, ", "))
		}
		required.SetAttributeValue(fmt.Sprint("provider", i), cty.ObjectVal(need))
		if entry, ok := selection.Lock[address]; ok {
			lock[address] = entry
		}
	}
	return map[string][]byte{"main.tf": file.Bytes(), LockName: lock.File(name, nil)}
}

// installMissing runs init in the module from moduleRequiring, and adds what it installed to the provider store.
func (p *providerInstaller) installMissing(ctx context.Context, empty *engine.Session, selection *providerstore.Selection) error {
	s := p.session
	if empty.Confine != nil {
		empty.Confine.Read = append(empty.Confine.Read, filepath.Join(s.runner.opts.Cache, "providers", "packages"))
	}
	// The offer is a folder of links into the provider store. Such links are kept only below .terraform/providers.
	offer, err := selection.Offer(ctx, filepath.Join(empty.Dir, ".terraform", "providers", ".offered"))
	if err != nil {
		return err
	}
	free, err := s.runner.lockPluginCache(ctx, selection.Config.PluginCache)
	if err != nil {
		return err
	}
	defer free()
	done, err := s.runner.LendCredentials(empty)
	if err != nil {
		return err
	}
	defer done()
	result, err := empty.Init(ctx, engine.InitOptions{NoBackend: true, Env: offer})
	if err != nil {
		return err
	}
	if result.Failed() {
		diags := empty.Hide.Diagnostics(WithoutPlaces(result))
		for i := range diags {
			diags[i] = diags[i].At(s.Target.Pos)
		}
		return diags
	}
	text, err := os.ReadFile(filepath.Join(empty.Dir, LockName))
	if err != nil {
		return err
	}
	after, err := providerstore.ParseLock(text)
	if err != nil {
		return err
	}
	return selection.Adopt(ctx, after, empty.Dir)
}
