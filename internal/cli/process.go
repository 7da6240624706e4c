package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/terrace/terrace/internal/cli/console"
	"github.com/terrace/terrace/internal/report/ci"
)

// Main runs one command line in this process, with its streams, environment and signals, and returns the exit code.
// Nothing else in this package or below it uses those directly.
func Main(args []string) int {
	var process Process
	job := ci.Detect(os.Getenv)
	if job != nil {
		if job.Unexpanded(os.Getenv("TERRACE_KEY")) { // the CI left its placeholder, and anyone could guess that key
			_ = os.Unsetenv("TERRACE_KEY")
		}
		streams, err := ci.Intercept() // replaces os.Stdout and os.Stderr, so it must come before they are read
		if err != nil {
			fmt.Fprintln(os.Stderr, "Error: cannot guard the CI's log:", err)
			return int(exitError)
		}
		process.ReleaseLog = func() (stdout, stderr io.Writer, err error) {
			stdout, stderr, err = streams.Release()
			if !isFile(os.Stdout) {
				err = nil // a closed pipe loses nothing that anyone wanted, but a full disk does
			}
			return stdout, stderr, err
		}
	}
	process.Process = console.Process{
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Env: os.Environ(),
		UserCacheDir: os.UserCacheDir, UserConfigDir: os.UserConfigDir,
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a closed pipe must not end an apply
	signals := make(chan os.Signal, 3)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	process.Signals = signals
	return Run(context.Background(), process, args)
}

func isFile(f *os.File) bool {
	info, err := f.Stat()
	return err == nil && info.Mode().IsRegular()
}

// stopOnSignals cancels the work at the first signal, warns at the second and exits at the third.
// The engine is asked to stop only once, however many signals follow.
func stopOnSignals(signals <-chan os.Signal, progress *console.Progress, cancel func()) {
	<-signals
	progress.Notice("Stopping.")
	cancel()
	<-signals
	progress.Notice("An engine may be saving its state. Interrupt again to exit now; the engine then finishes by itself, and the next command recovers its state.")
	<-signals
	os.Exit(int(exitError))
}
