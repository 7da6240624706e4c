package install

import (
	"testing"

	"github.com/hashicorp/go-version"

	"github.com/terrace/terrace/internal/stack"
)

func FuzzVersions(f *testing.F) {
	for _, seed := range []string{"~> 1.11, != 1.11.2", "latest:^1\\.(", "1.11.5", `{"terraform_version":"1.11.5"}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		req, err := parseRequirement(stack.Tofu, stack.EngineVersion{Constraint: text, Advice: true})
		req.allows(version.Must(version.NewVersion("1.11.5")))
		if err != nil {
			t.Errorf("mere advice is refused: %v", err)
		}
		if answer, err := parseVersionOutput([]byte(text)); err == nil {
			if _, err := version.NewVersion(answer); err != nil {
				t.Errorf("%q is taken for a version", answer)
			}
		}
	})
}
