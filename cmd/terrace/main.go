// Command terrace takes Terraform and OpenTofu code from a commit to a cloud safely.
package main

import (
	"os"

	"github.com/terrace/terrace/internal/backend/ensure"
	"github.com/terrace/terrace/internal/cli"
	"github.com/terrace/terrace/internal/engine/keeper"
)

func main() {
	if len(os.Args) == 2 && os.Args[1] == keeper.Arg {
		os.Exit(keeper.Main())
	}
	if len(os.Args) == 2 && os.Args[1] == ensure.Arg {
		os.Exit(ensure.Main())
	}
	os.Exit(cli.Main(os.Args[1:]))
}
