// Package lfspointer reads Git LFS pointers, and the objects on disk that they name.
package lfspointer

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Pointer is what Git LFS commits in place of a file: the name of the object that has the content.
type Pointer struct {
	Object   string // the SHA-256 of the content, in hex
	Size     int64
	Extended bool // an LFS extension has transformed the content, so the object is not the file itself
}

// A pointer has at least a version, a hash and a size. git-lfs never treats a file above the maximum as a pointer.
const (
	minPointerSize = 100
	maxPointerSize = 1023
)

// FitsSize reports whether a file of this size could be a pointer.
func FitsSize(size int64) bool { return size >= minPointerSize && size <= maxPointerSize }

// Parse reads a pointer. It accepts what git-lfs accepts, including CRLF and the version URLs of its early releases.
func Parse(content []byte) (p Pointer, ok bool) {
	if !FitsSize(int64(len(content))) || !bytes.HasPrefix(bytes.TrimSpace(content), []byte("version http")) {
		return p, false
	}
	var keys []string
	for line := range strings.Lines(string(content)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch {
		case key == "":
			continue
		case strings.HasPrefix(key, "ext-"):
			p.Extended = true
			continue
		case key == "version":
			ok = value == "https://git-lfs.github.com/spec/v1" || value == "https://hawser.github.com/spec/v1" || value == "http://git-media.io/v/2"
		case key == "oid":
			digits, isSHA256 := strings.CutPrefix(value, "sha256:")
			p.Object = digits
			ok = ok && isSHA256 && len(digits) == 64 && strings.Trim(digits, "0123456789abcdef") == ""
		case key == "size":
			size, err := strconv.ParseInt(value, 10, 64)
			p.Size = size
			ok = ok && err == nil && size >= 0
		}
		keys = append(keys, key)
	}
	return p, ok && strings.Join(keys, " ") == "version oid size"
}

func (p Pointer) String() string {
	return fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", p.Object, p.Size)
}

// FileIn returns where git-lfs keeps the object in one of its storage folders.
func (p Pointer) FileIn(storage string) string {
	name := p.Object
	return filepath.Join(storage, "objects", name[:2], name[2:4], name)
}

// ReadFrom returns the object, if a storage folder has it with the right size and hash.
func (p Pointer) ReadFrom(storage string) (content []byte, ok bool) {
	if p.Size == 0 { // git-lfs stores no empty object
		return nil, p.Object == hashOf(nil)
	}
	f, err := os.Open(p.FileIn(storage))
	if err != nil {
		return nil, false
	}
	defer f.Close()
	content, err = io.ReadAll(io.LimitReader(f, p.Size+1))
	return content, err == nil && int64(len(content)) == p.Size && hashOf(content) == p.Object
}

func hashOf(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}
