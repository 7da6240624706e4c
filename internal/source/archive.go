package source

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/git"
)

// The limits of an uploaded archive: its compressed size, its unpacked size and its number of files.
const (
	MaxArchiveSize  = 256 << 20
	maxUnpackedSize = 2 << 30
	maxArchiveFiles = 200_000
)

// Pack writes a snapshot's files as a gzipped tar archive.
func Pack(w io.Writer, snap *Snapshot, blobs Blobs) error {
	zipped := gzip.NewWriter(w)
	archive := tar.NewWriter(zipped)
	for _, f := range snap.Folders {
		if err := archive.WriteHeader(&tar.Header{Name: f.Path + "/", Mode: 0o755, Typeflag: tar.TypeDir}); err != nil {
			return err
		}
	}
	for _, f := range snap.Files {
		header := &tar.Header{Name: f.Path, Mode: 0o644, Typeflag: tar.TypeSymlink, Linkname: f.Link}
		var content []byte
		if f.Link == "" {
			var err error
			content, err = blobs.Blob(f.Hash)
			if err != nil {
				return err
			}
			header.Typeflag, header.Size = tar.TypeReg, int64(len(content))
		}
		if f.Executable {
			header.Mode = 0o755
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(content); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), zipped.Close())
}

// Unpack extracts an untrusted archive into an empty folder, without what is named .git. It then runs git init there, so that a snapshot with
// Options.Confine includes the whole folder and not only the stack's.
func Unpack(ctx context.Context, r io.Reader, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	if err := unpack(r, root); err != nil {
		return errors.Join(diag.Errorf("Cannot read the archive", "It must be a gzipped tar file of files and links, all inside it."), err)
	}
	_, err = git.Run(ctx, dir, "init", "--quiet", "--template=")
	return err
}

func unpack(r io.Reader, root *os.Root) error {
	zipped, err := gzip.NewReader(r)
	if err != nil {
		return err
	}
	archive, room := tar.NewReader(zipped), int64(maxUnpackedSize)
	links := map[string]string{}
	for count := 1; ; count++ {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		name := path.Clean(h.Name)
		inGitDir := slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool { return strings.EqualFold(part, ".git") })
		room -= h.Size
		switch {
		case room < 0 || h.Size > MaxFileSize || count > maxArchiveFiles:
			return errors.New("it contains over 2 GiB or 200,000 files, or a file of over 256 MiB")
		case !filepath.IsLocal(name):
			return errors.New("it contains a path that is not allowed: " + name)
		case inGitDir: // git would obey it. The stock CLIs upload the .git file of a submodule or a worktree.
		case h.Typeflag == tar.TypeSymlink:
			links[name] = h.Linkname
		case h.Typeflag == tar.TypeDir:
			err = errors.Join(root.MkdirAll(name, 0o755), root.Chmod(name, fs.FileMode(h.Mode).Perm()|0o700))
		case h.Typeflag == tar.TypeReg:
			err = writeEntry(root, name, fs.FileMode(h.Mode).Perm()|0o400, archive)
		}
		if err != nil {
			return err
		}
	}
	// Read to the end, because gzip's checksum comes after the last file. Some tar programs add padding after it.
	if _, err := io.CopyN(io.Discard, zipped, room+1); !errors.Is(err, io.EOF) && !errors.Is(err, gzip.ErrHeader) {
		return errors.Join(errors.New("it is damaged or incomplete"), err)
	}
	// Create links last, and all their folders first, so that nothing is ever written through a link.
	for name := range links {
		if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
	}
	for name, target := range links {
		if err := root.Symlink(target, name); err != nil {
			return err
		}
	}
	return nil
}

func writeEntry(root *os.Root, name string, mode fs.FileMode, content io.Reader) error {
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Chmod(mode), f.Close()) // whatever the umask is
}
