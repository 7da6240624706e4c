package gitcopy

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
)

// An upload carries its git data as files in this folder. Snapshots never include the folder.
const (
	uploadDir  = ".terrace/git"
	uploadList = "list.json"
)

func hashesOf(all []source.GitData) (hashes []source.Hash) {
	for _, data := range all {
		hashes = append(hashes, data.State, data.Index)
		for _, pack := range append(slices.Clip(data.History), data.Edited) {
			hashes = append(hashes, pack.Pack, pack.Index)
		}
	}
	slices.Sort(hashes)
	return slices.DeleteFunc(slices.Compact(hashes), func(h source.Hash) bool { return h == "" })
}

// AsFiles returns the files to add to an upload, for FromUpload to read.
func AsFiles(all []source.GitData, blobs source.Blobs) ([]source.File, error) {
	if len(all) == 0 {
		return nil, nil
	}
	text, err := json.Marshal(all)
	if err != nil {
		return nil, err
	}
	list, err := blobs.PutBlob(text)
	files := []source.File{{Path: path.Join(uploadDir, uploadList), Hash: list}}
	for _, h := range hashesOf(all) {
		files = append(files, source.File{Path: path.Join(uploadDir, string(h)), Hash: h})
	}
	return files, err
}

// FromUpload stores the git data of the upload that was unpacked in dir, if it has any.
func FromUpload(dir string, blobs source.Blobs) ([]source.GitData, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	text, err := root.ReadFile(path.Join(uploadDir, uploadList))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	damaged := diag.Errorf("Cannot read the archive", "The git data in %s is damaged. Send it again with terrace plan.", uploadDir)
	var all []source.GitData
	if err != nil || json.Unmarshal(text, &all) != nil {
		return nil, damaged
	}
	// Each blob must be in the upload itself. Otherwise a sender who knows a hash could read any content in the store.
	for _, h := range hashesOf(all) {
		content, err := root.ReadFile(path.Join(uploadDir, string(h)))
		if err != nil || source.HashOf(content) != h {
			return nil, damaged
		}
		if _, err := blobs.PutBlob(content); err != nil {
			return nil, err
		}
	}
	return all, nil
}
