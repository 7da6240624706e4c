package install

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/terrace/terrace/internal/stack"
)

const mirrorPassword = "s3cret-pass"

// mirror serves signed releases of one engine on loopback, in its maker's layout, behind a password.
type mirror struct {
	*httptest.Server
	name      stack.EngineName
	signer    *openpgp.Entity
	keyFile   string
	files     map[string][]byte
	downloads atomic.Int32
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func script(v string) []byte {
	return fmt.Appendf(nil, "#!/bin/sh\necho '{\"terraform_version\": %q}'\nexit\n", v)
}

func newSigner(t *testing.T) *openpgp.Entity {
	signer, err := openpgp.NewEntity("mirror", "", "mirror@example.com", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	must(t, err)
	return signer
}

func newMirror(t *testing.T, name stack.EngineName, versions ...string) *mirror {
	m := &mirror{name: name, signer: newSigner(t), keyFile: filepath.Join(t.TempDir(), "key.asc"), files: map[string][]byte{}}
	var key bytes.Buffer
	w, err := armor.Encode(&key, openpgp.PublicKeyType, nil)
	must(t, err)
	must(t, m.signer.Serialize(w))
	must(t, w.Close())
	must(t, os.WriteFile(m.keyFile, key.Bytes(), 0o644))

	var index []string
	for _, v := range versions {
		m.publish(t, v, script(v), m.signer)
		archive, sums := filepath.Base(m.archive(v)), fmt.Sprintf("%s_%s_SHA256SUMS", name, v)
		if name == stack.Tofu {
			index = append(index, fmt.Sprintf(`{"id": %q, "files": [%q, %q, %q]}`, v, archive, sums, sums+".gpgsig"))
			continue
		}
		release := fmt.Sprintf(`{"name": "terraform", "version": %q, "shasums": %q, "shasums_signature": %q,
			"builds": [{"os": %q, "arch": %q, "filename": %q, "url": %q}]}`,
			v, sums, sums+".sig", runtime.GOOS, runtime.GOARCH, archive, m.archive(v))
		m.files["/terraform/"+v+"/index.json"] = []byte(release)
		index = append(index, strconv.Quote(v)+":"+release)
	}
	m.files["/api.json"] = []byte(`{"versions": [` + strings.Join(index, ",") + `]}`)
	m.files["/terraform/index.json"] = []byte(`{"versions": {` + strings.Join(index, ",") + `}}`)
	m.Server = httptest.NewServer(http.StripPrefix("/base", m))
	t.Cleanup(m.Close)
	return m
}

func (m *mirror) archive(v string) string {
	if m.name == stack.Tofu {
		return fmt.Sprintf("/v%s/tofu_%[1]s_%s_%s.tar.gz", v, runtime.GOOS, runtime.GOARCH)
	}
	return fmt.Sprintf("/terraform/%s/terraform_%[1]s_%s_%s.zip", v, runtime.GOOS, runtime.GOARCH)
}

func (m *mirror) pack(t *testing.T, program []byte) []byte {
	var out bytes.Buffer
	if m.name == stack.Tofu {
		zipped := gzip.NewWriter(&out)
		w := tar.NewWriter(zipped)
		must(t, w.WriteHeader(&tar.Header{Name: "tofu", Size: int64(len(program))}))
		_, err := w.Write(program)
		must(t, err)
		must(t, w.Close())
		must(t, zipped.Close())
		return out.Bytes()
	}
	w := zip.NewWriter(&out)
	file, err := w.Create("terraform")
	must(t, err)
	_, err = file.Write(program)
	must(t, err)
	must(t, w.Close())
	return out.Bytes()
}

func (m *mirror) publish(t *testing.T, v string, program []byte, signer *openpgp.Entity) {
	archive := m.archive(v)
	m.files[archive] = m.pack(t, program)
	sums := fmt.Sprintf("%s/%s_%s_SHA256SUMS", filepath.Dir(archive), m.name, v)
	m.files[sums] = fmt.Appendf(nil, "%x  %s\n", sha256.Sum256(m.files[archive]), filepath.Base(archive))
	var signature bytes.Buffer
	must(t, openpgp.DetachSign(&signature, signer, bytes.NewReader(m.files[sums]), nil))
	m.files[sums+".sig"], m.files[sums+".gpgsig"] = signature.Bytes(), signature.Bytes()
}

func (m *mirror) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if _, password, _ := r.BasicAuth(); password != mirrorPassword {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	body, ok := m.files[r.URL.Path]
	if !ok {
		http.NotFound(w, r)
		return
	}
	switch filepath.Ext(r.URL.Path) {
	case ".json":
		w.Header().Set("Content-Type", "application/json")
	case ".zip", ".gz":
		m.downloads.Add(1)
		w.Header().Set("Content-Type", "application/zip")
		w.(http.Flusher).Flush() // no Content-Length, as behind many proxies
	}
	_, _ = w.Write(body)
}

// options has an empty cache, an empty PATH, and both engines' downloads pointed at the mirror.
func (m *mirror) options(t *testing.T, env ...string) Options {
	url := strings.Replace(m.URL, "//", "//ci:"+mirrorPassword+"@", 1) + "/base/"
	return Options{Cache: t.TempDir(), Env: append([]string{
		"TERRACE_TOFU_MIRROR=" + url, "TERRACE_TERRAFORM_MIRROR=" + url, "TERRACE_MIRROR_KEY=" + m.keyFile,
	}, env...)}
}
