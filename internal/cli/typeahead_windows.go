package cli

import (
	"os"

	"golang.org/x/sys/windows"
)

func dropTypeahead() { _ = windows.FlushConsoleInputBuffer(windows.Handle(os.Stdin.Fd())) }
