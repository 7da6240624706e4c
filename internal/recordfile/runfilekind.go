package recordfile

import "bytes"

// IsRunFile reports whether some content is a run file, of any version.
func IsRunFile(content []byte) bool { return bytes.HasPrefix(content, []byte(runFileKind)) }
