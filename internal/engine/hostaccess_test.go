package engine

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestReadHostAccess(t *testing.T) {
	dir := t.TempDir()
	files := []string{filepath.Join(dir, "absent")}
	for name, text := range map[string]string{
		"rc": "provider_installation {\n  dev_overrides {\n    \"acme/a\" = \"/tmp\"\n  }\n}\n" +
			"credentials \"A.example\" {\n  token = \"first\"\n}\nplugin_cache_dir = \"/cache\"\n",
		"credentials.tfrc.json": `{"credentials": {"b.example:8443": {"token": "second"}}}`,
	} {
		files = append(files, filepath.Join(dir, name))
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	access := ReadHostAccess(files)
	text := string(access.Text)
	if !slices.Equal(slices.Sorted(slices.Values(access.SignedIn)), []string{"a.example", "b.example:8443"}) ||
		!strings.Contains(text, `"first"`) || !strings.Contains(text, `"second"`) || strings.Contains(text, "/") {
		t.Errorf("got %v and\n%s", access.SignedIn, text)
	}
}
