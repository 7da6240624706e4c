package install

import (
	"context"
	"errors"
	"io/fs"
	"log"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hc-install/product"
	"github.com/hashicorp/hc-install/releases"
)

type terraformReleases struct{ *site }

func (r terraformReleases) list(ctx context.Context) ([]*version.Version, error) {
	all := releases.Versions{
		Product: product.Terraform, ApiBaseURL: r.base.String(), HTTPClient: r.client(), ListTimeout: listTimeout,
	}
	sources, err := all.List(ctx)
	var versions []*version.Version
	for _, source := range sources {
		if release, ok := source.(*releases.ExactVersion); ok {
			versions = append(versions, release.Version)
		}
	}
	return versions, err
}

func (r terraformReleases) fetch(ctx context.Context, v *version.Version, dir string) error {
	for _, key := range r.keys {
		release := releases.ExactVersion{
			Product: product.Terraform, Version: v, InstallDir: dir, ArmoredPublicKey: key,
			ApiBaseURL: r.base.String(), HTTPClient: r.client(), Timeout: downloadTimeout,
		}
		// hc-install has no error types, and after a wrong checksum it returns only that the program is missing.
		// Its text and its log choose our message; every error is a refusal.
		var steps strings.Builder
		release.SetLogger(log.New(&steps, "", 0))
		_, err := release.Install(ctx)
		switch {
		case err == nil:
			return nil
		case strings.Contains(steps.String(), "checksum does not match"):
			return errChecksum
		case errors.Is(err, fs.ErrNotExist) && strings.Contains(steps.String(), "deleted unpacked archive"):
			return errors.New("the archive was cut short or could not be unpacked")
		case !strings.HasPrefix(err.Error(), "unable to verify checksums signature") && err.Error() != "no suitable sig file found":
			return err
		}
	}
	return errSignature
}
