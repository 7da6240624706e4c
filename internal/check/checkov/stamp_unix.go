//go:build unix

package checkov

import (
	"fmt"
	"io"

	"golang.org/x/sys/unix"
)

// stampFile includes the inode and its change time, since installers can keep a file's size and modification time.
func stampFile(sum io.Writer, file string) error {
	var st unix.Stat_t
	if err := unix.Stat(file, &st); err != nil {
		return err
	}
	if st.Mode&unix.S_IFMT != unix.S_IFREG {
		return fmt.Errorf("%s is not a file", file)
	}
	_, err := fmt.Fprintf(sum, "%q %d %d %d %d\n", file, st.Ino, st.Size, st.Mtim.Nano(), st.Ctim.Nano())
	return err
}
