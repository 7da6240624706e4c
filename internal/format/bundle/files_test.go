package bundle

import (
	"slices"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/stack"
)

const sized = "params: {properties: {size: {type: string}, zone: {type: string}}}"

func TestEmptyDocumentIsRefused(t *testing.T) {
	for text, empty := range map[string]bool{
		"": true, " \r\n": true, "# size: large\n": true, "---\n": true, "---\n...\n": true, "null": true, "~": true,
		"\xef\xbb\xbf": true, "\xff\xfe": true, "{}": false, "---\nsize: large\n": false,
	} {
		for _, file := range []string{"env_vars/prd.params.yaml", "env_vars/prd.connections.yml"} {
			s, _ := read(files{ManifestName: sized, file: text})
			if problems := s.Deployments[0].PlanProblems; strings.Contains(problems.Error(), file+": File is empty") != empty {
				t.Errorf("%s with %q: got %v", file, text, problems)
			}
		}
	}
	for _, given := range []stack.Given{document(Params, "p.json", "null"), document(Connections, "c.yaml", "")} {
		if !checkGiven([]stack.Given{given}).HasErrors() {
			t.Errorf("%s is taken", given.Origin.File)
		}
	}
}

func TestSharedParamsAreNoDeployment(t *testing.T) {
	s, _ := read(files{ManifestName: sized, "env_vars/prd.params.yaml": "size: large", "env_vars/network.params.yaml": "zone: north"})
	if problems := s.Deployments[0].PlanProblems; !slices.Equal(s.DeploymentNames(), []string{"prd"}) || !strings.Contains(problems.Error(), "Is network a deployment?") {
		t.Errorf("got %v, %v", s.DeploymentNames(), problems)
	}
}
