//go:build !linux

package keeper

import "os"

func reserveOutputSpace(*os.File) error { return nil }
