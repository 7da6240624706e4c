//go:build !unix

package checkov

import (
	"errors"
	"io"
)

// stampFile fails, so that each run asks Checkov for its version.
func stampFile(io.Writer, string) error { return errors.ErrUnsupported }
