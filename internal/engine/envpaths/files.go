package envpaths

import (
	"bytes"
	"os"
	"path/filepath"
)

// largestText is the size above which a file is not searched for paths.
const largestText = 1 << 20

// smallText returns "" for anything but a small text file.
func smallText(file string) string {
	info, err := os.Stat(file)
	if err != nil || !info.Mode().IsRegular() || info.Size() > largestText {
		return ""
	}
	text, err := os.ReadFile(file)
	if err != nil || bytes.IndexByte(text, 0) >= 0 {
		return ""
	}
	return string(text)
}

// sameContent is true, too, if either is no file that can be read.
func sameContent(a, b string) bool {
	if info, err := os.Stat(b); err != nil || !info.Mode().IsRegular() {
		return true
	}
	first, badFirst := os.ReadFile(a)
	second, badSecond := os.ReadFile(b)
	return badFirst != nil || badSecond != nil || bytes.Equal(first, second)
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}

// physical resolves links, since ".." leads to the parent of the real folder.
func physical(dir string) string {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil && dir != "" {
		return resolved
	}
	return dir
}
