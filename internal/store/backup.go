package store

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/terrace/terrace/internal/diag"
)

// backupMagic is the first line of a backup. Frames follow it, each prefixed with its length.
//
// The first three frames are not encrypted with the data key: a random name for the backup, the salt, and the data key
// itself, encrypted with the user's key. The others are encrypted with the data key and bound to that name and to their
// position, so that they cannot be reordered or swapped. They hold the origin, the pieces, and an empty piece that marks the
// end.
const backupMagic = "terrace backup 1\n"

// frames seals or opens a backup's frames in order.
type frames struct {
	cipher *cipher
	name   []byte
	count  int
}

func (f *frames) next() string {
	f.count++
	return fmt.Sprintf("backup %x %d", f.name, f.count)
}

func writeFrame(w io.Writer, content []byte) error {
	_, err := w.Write(append(binary.BigEndian.AppendUint64(nil, uint64(len(content))), content...))
	return err
}

func writeSealed[T any](w io.Writer, f *frames, value T) error {
	var plain bytes.Buffer
	if err := gob.NewEncoder(&plain).Encode(value); err != nil {
		return err
	}
	sealed, err := f.cipher.seal(f.next(), plain.Bytes())
	if err != nil {
		return err
	}
	return writeFrame(w, sealed)
}

var errDamagedBackup = diag.Errorf("The backup is damaged", "It is incomplete or has been changed, so nothing was restored. Use another backup.")

func readFrame(r io.Reader) ([]byte, error) {
	var (
		length  int64
		content bytes.Buffer // grows with the bytes that arrive, so a damaged length cannot exhaust memory
	)
	err := binary.Read(r, binary.BigEndian, &length)
	if err == nil {
		_, err = io.CopyN(&content, r, length)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || length < 0 {
		return nil, errDamagedBackup
	}
	return content.Bytes(), err
}

func readSealed[T any](r io.Reader, f *frames) (value T, err error) {
	sealed, err := readFrame(r)
	if err != nil {
		return value, err
	}
	plain, err := f.cipher.open(f.next(), sealed)
	if err != nil {
		return value, errDamagedBackup
	}
	err = gob.NewDecoder(bytes.NewReader(plain)).Decode(&value)
	return value, err
}

func isBackup(r io.Reader) bool {
	start := make([]byte, len(backupMagic))
	_, err := io.ReadFull(r, start)
	return err == nil && string(start) == backupMagic
}

// Backup writes the store as it is now to one encrypted file, while others go on using it.
// The file is written atomically. An existing file is replaced only if it is a backup.
func (s *Store) Backup(ctx context.Context, path string) error {
	if earlier, err := os.Open(path); err == nil {
		replaceable := isBackup(earlier)
		_ = earlier.Close()
		if !replaceable {
			return diag.Errorf(path+" already exists", "It is not a backup, so it was not overwritten. Choose another name.")
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return diag.Errorf("Cannot write the backup", "%v. Choose another name.", err)
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return diag.Errorf("Cannot write the backup", "%v. Choose a folder that exists and that you can write to.", err)
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	w := bufio.NewWriter(draft)
	err = s.snapshot(ctx, func(view *Store) error { return view.writeBackup(w) })
	if err := cmp.Or(err, w.Flush(), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

func (s *Store) writeBackup(w io.Writer) error {
	var salt, sealed []byte
	if err := s.q.QueryRow(dataKeyRow).Scan(&salt, &sealed); err != nil {
		return err
	}
	from, err := s.origin()
	if err != nil {
		return err
	}
	f := &frames{cipher: s.cipher, name: random(16)}
	_, err = io.WriteString(w, backupMagic)
	if err := cmp.Or(err, writeFrame(w, f.name), writeFrame(w, salt), writeFrame(w, sealed), writeSealed(w, f, from)); err != nil {
		return err
	}
	if err := s.dump(func(p piece) error { return writeSealed(w, f, p) }); err != nil {
		return err
	}
	return writeSealed(w, f, piece{})
}

// Restore fills an empty store, of either kind, from a backup. With no key given, it uses the key file in the store's folder.
func Restore(ctx context.Context, path, location, key string) error {
	file, err := os.Open(path)
	if err != nil {
		return diag.Errorf("Cannot read the backup", "%v.", err)
	}
	defer func() { _ = file.Close() }()
	r := bufio.NewReader(file)
	if !isBackup(r) {
		return diag.Errorf(path+" is not a backup", "Give a file that terrace backup wrote. If a newer Terrace wrote it, upgrade.")
	}
	key = strings.TrimSpace(key)
	if key == "" && !IsURL(location) {
		text, _ := os.ReadFile(filepath.Join(cmp.Or(LinkTarget(location), location), keyFile))
		key = strings.TrimSpace(string(text))
	}
	f, err := unlockBackup(r, key)
	if err != nil {
		return err
	}
	from, err := readSealed[origin](r, f)
	if err != nil {
		return err
	}
	return loadInto(location, from, func(take func(piece) error) error {
		for {
			p, err := readSealed[piece](r, f)
			err = cmp.Or(ctx.Err(), err)
			if err != nil {
				return err
			}
			if p.Table == nil && len(p.Rows) == 0 {
				return nil
			}
			if err := take(p); err != nil {
				return err
			}
		}
	})
}

func unlockBackup(r io.Reader, key string) (*frames, error) {
	const remedy = "Set TERRACE_KEY to the key of the store that was backed up. If that store had a key file, it is that file's content."
	if key == "" {
		return nil, diag.Errorf("A backup needs its store's key", remedy)
	}
	var name, salt, sealed []byte
	for _, part := range []*[]byte{&name, &salt, &sealed} {
		var err error
		*part, err = readFrame(r)
		if err != nil {
			return nil, err
		}
	}
	wrapper, err := cipherOf(key, salt)
	if err != nil {
		return nil, err
	}
	dataKey, err := wrapper.open("key", sealed)
	if err != nil {
		return nil, diag.Errorf("Wrong key for the backup", remedy)
	}
	c, err := newCipher(dataKey)
	return &frames{cipher: c, name: name}, err
}
