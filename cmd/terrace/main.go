// Command terrace takes Terraform and OpenTofu code from a commit to a cloud safely.
package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"time"

	"github.com/terrace/terrace/internal/cli"
	_ "github.com/terrace/terrace/internal/earlygc" // main sets the pace for the rest of the command
	"github.com/terrace/terrace/internal/engine/keeper"
	"github.com/terrace/terrace/internal/identity/awscaller"
	"github.com/terrace/terrace/internal/isolate"
	"github.com/terrace/terrace/internal/records/ensure"
)

func main() {
	if len(os.Args) == 2 && os.Args[1] == keeper.Arg {
		os.Exit(keeper.Main())
	}
	if len(os.Args) == 2 && os.Args[1] == ensure.Arg {
		os.Exit(ensure.Main())
	}
	if len(os.Args) == 2 && os.Args[1] == awscaller.Arg {
		os.Exit(awscaller.Main())
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(200) // the heap is small, and parsing makes much garbage
		// The ballast lets a short command skip its first few garbage collections, at a cost of about 50 MB of peak memory.
		ballast := make([]byte, 16<<20)
		time.AfterFunc(2*time.Second, func() { runtime.KeepAlive(ballast) })
	}
	stop := profile(os.Getenv("TERRACE_CPU_PROFILE"))
	code := cli.Main(os.Args[1:])
	stop()
	isolate.Close()
	os.Exit(code)
}

// profile writes Go's CPU profile to a file, if one is named. The command runs whether or not that works.
func profile(name string) (stop func()) {
	if name == "" {
		return func() {}
	}
	warn := func(err error) {
		if err != nil {
			fmt.Fprintln(os.Stderr, "Warning: TERRACE_CPU_PROFILE:", err)
		}
	}
	file, err := os.Create(name)
	if err != nil {
		warn(err)
		return func() {}
	}
	warn(pprof.StartCPUProfile(file))
	return func() {
		pprof.StopCPUProfile()
		warn(file.Close())
	}
}
