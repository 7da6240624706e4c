package runner

import (
	"os"
	"testing"

	"github.com/terrace/terrace/internal/engine/keeper"
)

// TestMain lets the test binary run as the keeper, as terrace itself does.
func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == keeper.Arg {
		os.Exit(keeper.Main())
	}
	os.Exit(m.Run())
}
