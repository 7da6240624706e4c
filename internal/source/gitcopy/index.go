package gitcopy

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/source"
)

// entry is a tracked file.
type entry struct {
	mode  uint32
	id    []byte
	stage uint16
	path  string
}

const (
	regularMode   = 0o100000
	submoduleMode = 0o160000
	kindMask      = 0o170000
)

// parseIndex reads what git ls-files --stage -z prints.
func parseIndex(listing string) (entries []entry, err error) {
	for _, record := range records(listing) {
		about, name, _ := strings.Cut(record, "\t")
		fields := strings.Fields(about)
		if len(fields) != 3 {
			return nil, errors.New("the list of tracked files is damaged")
		}
		mode, badMode := strconv.ParseUint(fields[0], 8, 32)
		id, badID := hex.DecodeString(fields[1])
		stage, badStage := strconv.ParseUint(fields[2], 10, 2)
		if err := errors.Join(badMode, badID, badStage); err != nil {
			return nil, fmt.Errorf("the list of tracked files is damaged: %w", err)
		}
		entries = append(entries, entry{uint32(mode), id, uint16(stage), name})
	}
	return entries, nil
}

// These are flags of an entry; see gitformat-index(5).
const (
	assumeUnchanged = 0x8000
	hasMoreFlags    = 0x4000
	intentToAdd     = 0x2000
	stageShift      = 12
	maxNameLength   = 0xfff
)

// writeIndex writes git's index file directly. Letting git do it has three problems: git would read every file; it
// would record inode numbers, which differ between steps; and it would report as the user's edits the files that
// Terrace changed or left out, or that a filter produced.
func (w *writer) writeIndex(entries []entry) {
	edited, intended := setOf(w.Edited), setOf(w.Intended)
	version := uint32(2)
	if len(intended) > 0 {
		version = 3
	}
	index := binary.BigEndian.AppendUint32([]byte("DIRC"), version)
	index = binary.BigEndian.AppendUint32(index, uint32(len(entries)))
	newest := time.Now()
	for _, e := range entries {
		flags := e.stage<<stageShift | uint16(min(len(e.path), maxNameLength))
		var seconds, size uint32
		f, intact := w.intact(e)
		switch {
		case intended[e.path]:
			flags |= hasMoreFlags
		case edited[e.path] || e.stage != 0: // with no size or time, git looks at the file
		case intact:
			modified := time.Unix(0, f.Modified)
			seconds, size = uint32(modified.Unix()), uint32(f.Size)
			if modified.After(newest) {
				newest = modified
			}
		default:
			flags |= assumeUnchanged
		}
		start := len(index)
		for _, field := range []uint32{0, 0, seconds, 0, 0, 0, e.mode, 0, 0, size} { // ctime, mtime, device, inode, mode, owner, size
			index = binary.BigEndian.AppendUint32(index, field)
		}
		index = binary.BigEndian.AppendUint16(append(index, e.id...), flags)
		if intended[e.path] {
			index = binary.BigEndian.AppendUint16(index, intentToAdd)
		}
		index = append(index, e.path...)
		index = append(index, make([]byte, 8-(len(index)-start)%8)...)
	}
	w.create(w.inGit("index"), append(index, w.sum(index)...))
	// Git rereads any file that is not older than the index, so make the index newer than all of them.
	w.err = errors.Join(w.err, w.root.Chtimes(w.inGit("index"), time.Time{}, newest.Add(time.Second)))
}

// intact returns an entry's file, and whether it is a regular file that is unchanged in the copy, with a size and mode
// that the index can record.
func (w *writer) intact(e entry) (source.File, bool) {
	f, held := w.fileOf(e)
	if !held || e.mode&kindMask != regularMode || f.Executable != (e.mode&0o100 != 0) || f.Size == 0 {
		return f, false
	}
	info, err := w.root.Lstat(path.Join(w.top, e.path))
	return f, err == nil && info.Mode().IsRegular() && info.Size() == f.Size && info.ModTime().Unix() == time.Unix(0, f.Modified).Unix()
}

func (w *writer) fileOf(e entry) (source.File, bool) {
	i, held := slices.BinarySearchFunc(w.snap.Files, path.Join(w.data.Dir, e.path), func(f source.File, p string) int { return strings.Compare(f.Path, p) })
	if !held || e.mode == submoduleMode {
		return source.File{}, false
	}
	return w.snap.Files[i], true
}

// File contents are written as git objects again for each step, so only up to these limits.
const (
	maxContents     = 1000
	maxContentsSize = 16 << 20
)

// writeContents writes the commit's files as git objects, so that git show and git archive work. If they exceed the
// limits, it writes only those in the stack's folder, or else none.
func (w *writer) writeContents(entries []entry) {
	for _, folder := range []string{"", w.snap.Dir + "/"} {
		files := map[string]source.File{}
		var size int64
		for _, e := range entries {
			if f, held := w.fileOf(e); held && strings.HasPrefix(f.Path, folder) {
				files[hex.EncodeToString(e.id)] = f
				size += f.Size
			}
		}
		if len(files) <= maxContents && size <= maxContentsSize {
			w.writeObjects(files)
			return
		}
	}
}

// writeObjects writes files as objects, given their IDs. It skips a file whose content has another ID, such as an
// edited one.
func (w *writer) writeObjects(files map[string]source.File) {
	var packed bytes.Buffer
	packer, _ := zlib.NewWriterLevel(&packed, zlib.NoCompression) // the level is valid
	for id, f := range files {
		content := []byte(f.Link)
		if f.Link == "" && w.err == nil {
			content, w.err = w.blobs.Blob(f.Hash)
		}
		object := append(fmt.Appendf(nil, "blob %d\x00", len(content)), content...)
		if hex.EncodeToString(w.sum(object)) != id {
			continue
		}
		packed.Reset()
		packer.Reset(&packed)
		_, err := packer.Write(object)
		w.err = errors.Join(w.err, err, packer.Close())
		w.create(w.inGit(looseObject(id)), packed.Bytes())
	}
}

// sum hashes as the repository does.
func (s state) sum(content []byte) []byte {
	if s.SHA256 {
		sum := sha256.Sum256(content)
		return sum[:]
	}
	sum := sha1.Sum(content)
	return sum[:]
}

func setOf(items []string) map[string]bool {
	set := make(map[string]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}
