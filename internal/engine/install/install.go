// Package install finds the engine that a stack asks for: on PATH, in the cache, or by downloading it.
// A download is used only after its checksum and the checksum's signature are verified.
package install

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/stack"
)

// Binary is an engine that is ready to run.
type Binary struct {
	Name    stack.EngineName `json:"name"`
	Version string           `json:"version"`
	Path    string           `json:"-"` // absolute
}

// Options says where to look.
type Options struct {
	Cache  string       // Terrace's cache folder; "" is "terrace" in the user's
	Env    []string     // supplies PATH and the TERRACE_ download settings; nil is this process's
	Notify func(string) // reports a download, or a program that is skipped; may be nil
}

// engines is the order of preference.
var engines = []stack.EngineName{stack.Tofu, stack.Terraform}

// Ensure returns the named engine, else tofu on PATH, else terraform on PATH, else tofu, at a version that the
// stack allows, and if it can, one that meets required_version. It downloads one only if neither PATH nor the cache has it.
func Ensure(ctx context.Context, want stack.Engine, o Options) (Binary, error) {
	f := newFinder(o)
	name := want.Name
	if name == "" {
		name = f.defaultEngine(ctx)
	}
	req, err := parseRequirement(name, want.Versions[name])
	if err != nil {
		return Binary{}, err
	}
	req.prefers = Required(want.Modules)
	b, err := f.ensure(ctx, req)
	if err == nil && !Supported(name, version.Must(version.NewVersion(b.Version))) {
		return Binary{}, tooOld(b, req.pos)
	}
	return b, err
}

// Default returns the engine for a stack that does not indicate one.
func Default(ctx context.Context, o Options) stack.EngineName {
	o.Notify = nil
	return newFinder(o).defaultEngine(ctx)
}

// Has reports whether some version of an engine is on PATH or in the cache.
func Has(ctx context.Context, name stack.EngineName, o Options) bool {
	o.Notify = nil
	for range newFinder(o).installed(ctx, name) {
		return true
	}
	return false
}

// Installed lists the engines on PATH and in the cache.
func Installed(ctx context.Context, o Options) (all []Binary) {
	f := newFinder(o)
	for _, name := range engines {
		all = slices.AppendSeq(all, f.installed(ctx, name))
	}
	return all
}

// Exact returns the very version that made a saved plan, which no other version may apply.
func Exact(ctx context.Context, name stack.EngineName, exact string, o Options) (Binary, error) {
	v, err := version.NewSemver(exact)
	if err != nil {
		return Binary{}, diag.Errorf("Invalid engine version", "The saved plan names %s version %q. Plan again.", name, exact)
	}
	return newFinder(o).ensure(ctx, requirement{
		name:   name,
		text:   exact + ", which made the saved plan,",
		remedy: "plan again",
		allows: v.Equal,
	})
}

func (f *finder) defaultEngine(ctx context.Context) stack.EngineName {
	for _, name := range engines {
		for range f.working(ctx, name, f.onPath(name)) {
			return name
		}
	}
	return stack.Tofu
}

func (f *finder) ensure(ctx context.Context, req requirement) (Binary, error) {
	if !slices.Contains(engines, req.name) {
		return Binary{}, diag.Errorf("Unknown engine", "There is no engine %q. Choose tofu or terraform.", req.name)
	}
	var allowed, others []Binary
	for b := range f.installed(ctx, req.name) {
		v := version.Must(version.NewVersion(b.Version))
		switch {
		case !req.allows(v):
			others = append(others, b)
		case req.suits(v):
			return b, nil
		default:
			allowed = append(allowed, b)
		}
	}
	if len(allowed) > 0 {
		return f.preferRequiredVersion(ctx, req, allowed[0]), nil
	}
	if req.advice && len(others) > 0 {
		return others[0], nil
	}
	if ctx.Err() != nil {
		return Binary{}, ctx.Err()
	}
	b, err := f.download(ctx, req)
	switch {
	case err == nil:
		return b, nil
	case ctx.Err() != nil:
		return Binary{}, ctx.Err()
	}
	return Binary{}, f.notFoundError(req, others, err)
}

// preferRequiredVersion tries to download a Terraform that meets required_version, where the installed one does not.
// If there is none to be had, the installed one reports that itself, with the file and line.
func (f *finder) preferRequiredVersion(ctx context.Context, req requirement, installed Binary) Binary {
	if req.name != stack.Terraform || req.advice || req.prefers.Check(version.Must(version.NewVersion(installed.Version)).Core()) {
		return installed
	}
	narrow := req
	narrow.text, narrow.allows = req.prefers.String(), func(v *version.Version) bool { return req.allows(v) && req.suits(v) }
	if b, err := f.download(ctx, narrow); err == nil {
		return b
	}
	return installed
}

// notFoundError says what was asked for, what is there instead, why no download helped, and what to do.
func (f *finder) notFoundError(req requirement, others []Binary, cause error) error {
	var detail []string
	if req.text == "" || req.advice {
		detail = append(detail, fmt.Sprintf("No %s is on PATH or in the cache.", req.name))
	} else {
		detail = append(detail, fmt.Sprintf("Version %s is not on PATH or in the cache.", req.text))
	}
	for _, b := range others {
		detail = append(detail, fmt.Sprintf("%s is %s.", b.Path, b.Version))
	}
	for _, problem := range f.problems {
		detail = append(detail, problem+".")
	}
	detail = append(detail, "It was not downloaded: "+cause.Error()+".")
	if req.text == "" || req.advice {
		detail = append(detail, fmt.Sprintf("You can also install %s on PATH.", req.name))
	} else {
		detail = append(detail, fmt.Sprintf("You can also install that version on PATH, or %s.", req.remedy))
	}
	return diag.Errorf("No usable "+string(req.name), "%s", strings.Join(detail, " ")).At(req.pos)
}

func (o Options) withDefaults() Options {
	if o.Env == nil {
		o.Env = os.Environ()
	}
	if o.Notify == nil {
		o.Notify = func(string) {}
	}
	if o.Cache == "" {
		// With no home there is no cache: a shared temporary folder is no place for programs that are later run.
		if dir, err := os.UserCacheDir(); err == nil {
			o.Cache = filepath.Join(dir, "terrace")
		}
		return o
	}
	abs, err := filepath.Abs(o.Cache)
	if err == nil {
		o.Cache = abs
	}
	return o
}

// getenv takes the last entry, as a child process would.
func (o Options) getenv(name string) string {
	for _, entry := range slices.Backward(o.Env) {
		key, value, _ := strings.Cut(entry, "=")
		if key == name || runtime.GOOS == "windows" && strings.EqualFold(key, name) {
			return value
		}
	}
	return ""
}
