package install

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"

	"github.com/hashicorp/go-version"
	"github.com/opentofu/tofudl"
	"github.com/opentofu/tofudl/branding"

	"github.com/terrace/terrace/internal/stack"
)

type tofuReleases struct {
	*site
	listed map[string]tofudl.VersionWithArtifacts
}

func (r *tofuReleases) downloader(key string) (tofudl.Downloader, error) {
	options := []tofudl.ConfigOpt{tofudl.ConfigHTTPClient(r.client()), tofudl.ConfigGPGKey(key)}
	if r.mirror {
		options = append(options, tofudl.ConfigDownloadMirrorURLTemplate(r.base.String()+"/v{{ .Version }}/{{ .Artifact }}"))
	}
	return tofudl.New(options...)
}

// list does not use tofudl's ListVersions, which panics on a version in a form that it does not know.
func (r *tofuReleases) list(ctx context.Context) ([]*version.Version, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	address := branding.DefaultDownloadAPIURL
	if r.mirror {
		address = r.base.String() + "/api.json"
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	resp, err := r.client().Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("api.json: status %d", resp.StatusCode)
	}
	var index tofudl.APIResponse
	if err := json.NewDecoder(resp.Body).Decode(&index); err != nil {
		return nil, fmt.Errorf("api.json: %w", err)
	}
	r.listed = map[string]tofudl.VersionWithArtifacts{}
	var versions []*version.Version
	for _, release := range index.Versions {
		if v, err := version.NewSemver(string(release.ID)); err == nil {
			r.listed[v.String()] = release
			versions = append(versions, v)
		}
	}
	return versions, nil
}

// fetch takes the steps one by one, because tofudl's DownloadVersion reports a failed request as a wrong checksum.
func (r *tofuReleases) fetch(ctx context.Context, v *version.Version, dir string) error {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	d, err := r.downloader("")
	if err != nil {
		return err
	}
	sums := fmt.Sprintf("tofu_%s_SHA256SUMS", v)
	signature := sums + ".gpgsig"
	archive := fmt.Sprintf("tofu_%s_%s_%s.tar.gz", v, runtime.GOOS, runtime.GOARCH)
	files := map[string][]byte{}
	for _, name := range []string{sums, signature, archive} {
		files[name], err = d.DownloadArtifact(ctx, r.listed[v.String()], name)
		if err != nil {
			return err
		}
	}
	for _, key := range r.keys {
		d, err = r.downloader(key)
		if err != nil {
			return err
		}
		err := d.VerifyArtifact(archive, files[archive], files[sums], files[signature])
		if err == nil {
			return untar(files[archive], programFile(stack.Tofu), dir)
		}
		if _, corrupt := errors.AsType[*tofudl.ArtifactCorruptedError](err); corrupt {
			return errChecksum
		}
	}
	return errSignature
}

// untar takes one file out of an archive.
func untar(archive []byte, name, dir string) error {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return err
	}
	for entries := tar.NewReader(unzipped); ; {
		entry, err := entries.Next()
		if err != nil {
			return fmt.Errorf("the archive has no %s: %w", name, err)
		}
		if entry.Name != name || entry.Typeflag != tar.TypeReg {
			continue
		}
		file, err := os.Create(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		_, err = io.Copy(file, entries)
		return errors.Join(err, file.Close())
	}
}
