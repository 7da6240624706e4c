package cli

import (
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/cli/console"
	"github.com/terrace/terrace/internal/report"
)

// release is set by the linker, in .goreleaser.yaml. Any other build has the version that Go records.
var release string

func version() string {
	if release != "" {
		return release
	}
	info, ok := debug.ReadBuildInfo()
	if ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return strings.TrimPrefix(info.Main.Version, "v")
	}
	return "0.0.0-dev"
}

func versionCommand() *cobra.Command {
	type document struct {
		report.Header
		Version  string `json:"version"`
		Platform string `json:"platform"`
	}
	platform := runtime.GOOS + "_" + runtime.GOARCH
	return &cobra.Command{
		Use: "version", Short: "Print Terrace's version", Args: takes(0, 0),
		RunE: handler(func(_ *cobra.Command, inv *invocation, _ []string) error {
			return console.Answer(inv.Console, func(h report.Header) document { return document{h, version(), platform} },
				func() { inv.Out.Linef("terrace %s on %s", version(), platform) })
		}),
	}
}
