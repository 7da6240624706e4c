// Package earlygc keeps Go from collecting garbage while the other packages are initialised, which would be a quarter of the
// time that the binary takes to start. Go initialises a package as soon as its imports are, so this one must have few.
package earlygc

import (
	"os"
	"runtime/debug"
)

func init() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400) // the first collection then waits for a heap of 16 MB
	}
}
