package source

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// pointer is what Git LFS commits in place of a file: the name of the object that has the content.
type pointer struct {
	object   Hash
	size     int64
	extended bool // the object is not the content, but what a program has made of it
}

// A pointer has at least a version, a hash and a size, and git-lfs takes nothing longer for one.
const (
	minPointerSize = 100
	maxPointerSize = 1023
)

func mayBePointer(size int64) bool { return size >= minPointerSize && size <= maxPointerSize }

// parsePointer accepts what git-lfs does, CRLF and the names of its early versions included.
func parsePointer(content []byte) (p pointer, ok bool) {
	if !mayBePointer(int64(len(content))) || !bytes.HasPrefix(bytes.TrimSpace(content), []byte("version http")) {
		return p, false
	}
	var keys []string
	for line := range strings.Lines(string(content)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch {
		case key == "":
			continue
		case strings.HasPrefix(key, "ext-"):
			p.extended = true
			continue
		case key == "version":
			ok = value == "https://git-lfs.github.com/spec/v1" || value == "https://hawser.github.com/spec/v1" || value == "http://git-media.io/v/2"
		case key == "oid":
			digits, isSHA256 := strings.CutPrefix(value, "sha256:")
			p.object = Hash(digits)
			ok = ok && isSHA256 && len(digits) == 64 && strings.Trim(digits, "0123456789abcdef") == ""
		case key == "size":
			size, err := strconv.ParseInt(value, 10, 64)
			p.size = size
			ok = ok && err == nil && size >= 0
		}
		keys = append(keys, key)
	}
	return p, ok && strings.Join(keys, " ") == "version oid size"
}

func (p pointer) String() string {
	return fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", p.object, p.size)
}

// fileIn returns where git-lfs keeps the object in one of its storage folders.
func (p pointer) fileIn(storage string) string {
	name := string(p.object)
	return filepath.Join(storage, "objects", name[:2], name[2:4], name)
}

// readFrom returns the object, if a storage folder has it with the right size and hash.
func (p pointer) readFrom(storage string) (content []byte, ok bool) {
	if p.size == 0 { // git-lfs stores no empty object
		return nil, p.object == HashOf(nil)
	}
	f, err := os.Open(p.fileIn(storage))
	if err != nil {
		return nil, false
	}
	defer f.Close()
	content, err = io.ReadAll(io.LimitReader(f, p.size+1))
	return content, err == nil && int64(len(content)) == p.size && HashOf(content) == p.object
}
