//go:build !linux

package providerstore

import "io/fs"

// identity can be left out where providers are not hosted, since the engine then hashes them for each command.
func identity(fs.FileInfo) [2]uint64 { return [2]uint64{} }
