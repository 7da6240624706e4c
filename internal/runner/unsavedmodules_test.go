package runner

import (
	"encoding/json"
	"testing"
)

func TestOnlyADownloadedModuleThatBuildsFilesMakesAnUnsavedPlanStale(t *testing.T) {
	var root moduleConfig
	err := json.Unmarshal([]byte(`{"resources": [{"mode": "data", "type": "external"}], "module_calls": {
		"plain": {"module": {"resources": [{"mode": "managed", "type": "terraform_data"}]}},
		"lambda": {"module": {"module_calls": {"zip": {"module": {"resources": [{"mode": "data", "type": "archive_file"}]}}}}}}}`), &root)
	if err != nil {
		t.Fatal(err)
	}
	for download, want := range map[string]string{"module.plain": "", "module.lambda": "module.lambda.module.zip"} {
		if got := root.builder("", map[string]bool{download: true}, false); got != want {
			t.Errorf("with %s downloaded, got %q, want %q", download, got, want)
		}
	}
}
