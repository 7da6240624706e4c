package runner

import (
	"context"
	"crypto/rand"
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
	"github.com/terrace/terrace/internal/git/gitremote"
	"github.com/terrace/terrace/internal/source/lfs"
	"github.com/terrace/terrace/internal/stack"
)

// LendCredentials gives them to a session until done. Its commands must run none of the stack's code, which rules out
// a module's own init: a backend or a key provider can start any program.
func (rn *Runner) LendCredentials(s *engine.Session) (done func(), err error) {
	if len(rn.opts.Credentials) == 0 {
		return func() {}, nil
	}
	if err := os.MkdirAll(rn.opts.Temp, 0o700); err != nil {
		return nil, err
	}
	// OpenTofu computes a module's source with file(), so the name must not be guessed.
	keys := filepath.Join(rn.opts.Temp, "keys-"+rand.Text())
	git, err := gitremote.Env(rn.opts.Credentials, keys)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(keys))
	}
	env, confine := s.Env, s.Confine
	// Of the stack's own variables, even GIT_TRACE_CURL would give a token away.
	inputs := slices.DeleteFunc(slices.Clone(env), func(pair string) bool { return !strings.HasPrefix(pair, "TF_VAR_") })
	s.Env = slices.Concat(engine.Environment{User: rn.opts.Env}.List(), git, []string{
		// Nor may the module's folder pass for a repository with settings of its own.
		"GIT_CONFIG_PARAMETERS='safe.bareRepository=explicit'", "HGRCSKIPREPO=1",
	})
	s.Env = append(slices.DeleteFunc(s.Env, func(pair string) bool { return strings.HasPrefix(pair, "TF_VAR_") }), inputs...)
	for _, c := range rn.opts.Credentials {
		token := strings.TrimSpace(c.Token)
		s.Hide.Add(token, c.SSHKey)
		if host := registryHost(c); host != "" {
			s.Env = append(s.Env, "TF_TOKEN_"+strings.NewReplacer(".", "_", "-", "__").Replace(host)+"="+token)
		}
	}
	if confine != nil {
		s.Confine = new(*confine)
		s.Confine.Read = append(slices.Clone(confine.Read), keys)
	}
	return func() {
		s.Env, s.Confine = env, confine
		_ = os.RemoveAll(keys) // Close tries again
	}, nil
}

// GetModules downloads a module's child modules, with the credentials.
func (rn *Runner) GetModules(ctx context.Context, s *engine.Session) (engine.Result, error) {
	done, err := rn.LendCredentials(s)
	if err != nil {
		return engine.Result{}, err
	}
	defer done()
	return s.Get(ctx)
}

// get reports whether the child modules were installed. If not, init says better what is wrong, unless it lacks the credentials.
func (s *Session) get(ctx context.Context) (bool, error) {
	result, err := s.runner.GetModules(ctx, s.Engine)
	if err == nil {
		err = s.checkInstalled()
	}
	if err == nil {
		err = s.runner.LFS().Fill(ctx, s.Folder.Packages())
	}
	if len(s.runner.opts.Credentials) > 0 {
		err = s.Check(result, err)
	}
	return !result.Failed(), err
}

// installsApart says that a unit's own init must neither get credentials nor add to what units share.
func (rn *Runner) installsApart() bool { return rn.opts.Confine || len(rn.opts.Credentials) > 0 }

// initApart runs the unit's init with providers from the store, and believes nothing that it leaves.
func (s *Session) initApart(ctx context.Context, o engine.InitOptions, r providerstore.Request) error {
	r.Module += fmt.Sprint(r.Needs) // or a pull request could choose the versions of its base
	selection, err := s.provide(ctx, r)
	if err != nil {
		return err
	}
	if err := errors.Join(s.Folder.Unready(), s.use(selection, true)); err != nil {
		return err
	}
	if err := s.runInit(ctx, o); err != nil {
		return err
	}
	after, err := s.locked()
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
		selection, err = s.provide(ctx, r)
		if err != nil {
			return err
		}
	}
	if err := s.use(selection, false); err != nil {
		return err
	}
	return s.Folder.Initialized()
}

// provide selects providers, and has those that the store lacks installed by a module that holds nothing else.
func (s *Session) provide(ctx context.Context, r providerstore.Request) (*providerstore.Selection, error) {
	selection := s.runner.providers.Select(ctx, r)
	if err := s.checkNeeds(slices.AppendSeq(slices.Clone(selection.Missing), maps.Keys(selection.Locked(false)))); err != nil {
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
	return selection, s.runner.InEmptyModule(s.Engine.Binary, requiring(selection, s.Engine.Binary.Name), func(empty *engine.Session) error {
		selection.Dir = empty.Dir
		defer func() { selection.Dir = r.Dir }()
		return s.installMissing(ctx, empty, selection)
	})
}

func requiring(selection *providerstore.Selection, name stack.EngineName) map[string][]byte {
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

func (s *Session) installMissing(ctx context.Context, empty *engine.Session, selection *providerstore.Selection) error {
	if empty.Confine != nil {
		empty.Confine.Read = append(empty.Confine.Read, filepath.Join(s.runner.opts.Cache, "providers", "packages"))
	}
	// Its links to the store last only where links to providers may.
	offer, err := selection.Offer(ctx, filepath.Join(empty.Dir, ".terraform", "providers", ".offered"))
	if err != nil {
		return err
	}
	free, err := s.runner.turnAtPluginCache(ctx, selection.Config.PluginCache)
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

func (rn *Runner) LFS() lfs.Resolver {
	return lfs.Resolver{Untrusted: rn.opts.Confine, Credentials: rn.opts.Credentials, AllowsOrigin: func(url string) bool { return rn.CheckSource(url) == nil }}
}
