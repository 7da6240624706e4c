package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/hashicorp/go-version"

	"github.com/terrace/terrace/internal/stack"
)

// publisher is one engine's layout of releases.
type publisher interface {
	list(ctx context.Context) ([]*version.Version, error)
	// fetch verifies a release that list returned, and unpacks its program into dir.
	fetch(ctx context.Context, v *version.Version, dir string) error
}

func (f *finder) download(ctx context.Context, req requirement) (Binary, error) {
	switch strings.ToLower(f.getenv("TERRACE_NO_DOWNLOAD")) {
	case "", "0", "false":
	default:
		return Binary{}, errors.New("TERRACE_NO_DOWNLOAD is set; unset it to allow downloads")
	}
	if f.Cache == "" {
		return Binary{}, errors.New("there is no cache folder; set TERRACE_CACHE")
	}
	site, err := newSite(req.name, f.Options)
	if err != nil {
		return Binary{}, err
	}
	defer site.transport.CloseIdleConnections()
	var from publisher = terraformReleases{site}
	if req.name == stack.Tofu {
		from = &tofuReleases{site: site}
	}

	releases, err := from.list(ctx)
	if err != nil {
		return Binary{}, fmt.Errorf("could not list the releases at %s (%w); %s", site.base, err, site.advice())
	}
	v := req.pick(releases)
	if v == nil {
		if latest := (requirement{allows: func(*version.Version) bool { return true }}).pick(releases); latest != nil {
			return Binary{}, fmt.Errorf("no release at %s matches; the newest is %s", site.base, latest)
		}
		return Binary{}, fmt.Errorf("no release at %s matches", site.base)
	}
	return f.addToCache(ctx, req.name, v, func(dir string) error {
		f.Notify(fmt.Sprintf("Downloading %s %s from %s", req.name, v, site.base))
		err := from.fetch(ctx, v, dir)
		switch {
		case errors.Is(err, errSignature):
			return fmt.Errorf("%s from %s is refused: %w; if a mirror signs its own builds, set TERRACE_MIRROR_KEY to its public key's file",
				v, site.base, err)
		case errors.Is(err, errChecksum):
			return fmt.Errorf("%s from %s is refused: %w; try again, and tell whoever runs that site if it persists", v, site.base, err)
		case err != nil:
			return fmt.Errorf("could not fetch %s from %s (%w); %s", v, site.base, err, site.advice())
		}
		return nil
	})
}

// The ways in which a download fails verification.
var (
	errSignature = errors.New("its checksums have no valid signature from a trusted key")
	errChecksum  = errors.New("its archive does not match the signed checksum")
)

// addToCache puts a version into the cache whole or not at all. Of several processes, one fetches and the others wait.
func (f *finder) addToCache(ctx context.Context, name stack.EngineName, v *version.Version, fetch func(dir string) error) (Binary, error) {
	dir := filepath.Join(f.cacheDir(name), v.String())
	staging := filepath.Join(f.cacheDir(name), ".partial-"+v.String())
	b := Binary{Name: name, Version: v.String(), Path: filepath.Join(dir, programFile(name))}

	if err := os.MkdirAll(f.cacheDir(name), 0o755); err != nil {
		return Binary{}, unwritable(err)
	}
	lock := flock.New(filepath.Join(f.cacheDir(name), ".lock-"+v.String()))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return Binary{}, unwritable(err)
	}
	defer lock.Close()
	if got, _ := f.versionOf(ctx, name, b.Path); got == b.Version {
		return b, nil
	}

	if err := errors.Join(os.RemoveAll(staging), os.Mkdir(staging, 0o755)); err != nil {
		return Binary{}, unwritable(err)
	}
	defer os.RemoveAll(staging)
	if err := fetch(staging); err != nil {
		return Binary{}, err
	}
	program := filepath.Join(staging, programFile(name))
	if err := os.Chmod(program, 0o755); err != nil {
		return Binary{}, unwritable(err)
	}
	// The list of releases is not signed, so it could pass off one signed release as another.
	got, err := f.runVersion(ctx, program)
	if err != nil {
		return Binary{}, fmt.Errorf("the program in release %s does not run here: %w", v, err)
	}
	if got != b.Version {
		return Binary{}, fmt.Errorf("release %s is refused: its program is version %s", v, got)
	}
	if err := errors.Join(os.RemoveAll(dir), os.Rename(staging, dir)); err != nil {
		return Binary{}, unwritable(err)
	}
	return b, nil
}

func unwritable(err error) error {
	return fmt.Errorf("the cache cannot be written (%w); set TERRACE_CACHE to another folder", err)
}
