package checkov

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"
)

const (
	saltSize = 32
	// entryFormat must change when an entry's fields do, or how a report is read.
	entryFormat = "1"
	entryLife   = 30 * 24 * time.Hour
)

// disk keeps reports between runs. It reports no errors: what cannot be read or written is scanned again.
//
// An address can hold a value, as a for_each key. So each entry is sealed with a key made from the scan's whole
// input, which also makes a damaged or misplaced entry unreadable.
type disk struct {
	dir   string
	salt  []byte
	scope string // the Checkov that the reports are from
	swept sync.Once
}

type entry struct {
	Record  record
	Verdict verdict
}

// openDisk returns nil if the folder cannot be used.
func openDisk(dir, scope string) *disk {
	file := filepath.Join(dir, "salt")
	salt, _ := os.ReadFile(file)
	if len(salt) != saltSize {
		salt = make([]byte, saltSize)
		_, _ = rand.Read(salt)
		if writeAtomically(file, salt) != nil { // if two processes race, one salt wins, and the other's entries become cache misses
			return nil
		}
	}
	return &disk{dir: filepath.Join(dir, "results"), salt: salt, scope: scope}
}

func (d *disk) locate(key string) (file string, seal cipher.AEAD, err error) {
	derive := func(purpose string) []byte {
		mac := hmac.New(sha256.New, d.salt)
		_, _ = mac.Write([]byte(purpose + "\x00" + entryFormat + "\x00" + d.scope + "\x00" + key))
		return mac.Sum(nil)
	}
	block, err := aes.NewCipher(derive("seal"))
	if err != nil {
		return "", nil, err
	}
	seal, err = cipher.NewGCMWithRandomNonce(block)
	return filepath.Join(d.dir, hex.EncodeToString(derive("name"))), seal, err
}

// load returns nil for a miss.
func (d *disk) load(key string) *report {
	file, seal, err := d.locate(key)
	if err != nil {
		return nil
	}
	sealed, err := os.ReadFile(file)
	if err != nil {
		return nil
	}
	var entries []entry
	if text, err := seal.Open(nil, nil, sealed, nil); err != nil || json.Unmarshal(text, &entries) != nil {
		return nil
	}
	rep := &report{}
	for _, e := range entries {
		e.Record.verdict = e.Verdict
		rep.records = append(rep.records, e.Record)
	}
	return rep
}

// save does not store a report in which anything went wrong, because the cause may be temporary.
func (d *disk) save(key string, rep *report) {
	if len(rep.unparsed) > 0 || len(rep.crashes) > 0 {
		return
	}
	d.swept.Do(d.sweep)
	var entries []entry
	for _, r := range rep.records {
		entries = append(entries, entry{r, r.verdict})
	}
	text, err := json.Marshal(entries)
	if err != nil {
		return
	}
	if file, seal, err := d.locate(key); err == nil {
		_ = writeAtomically(file, seal.Seal(nil, nil, text, nil))
	}
}

func (d *disk) sweep() {
	files, _ := os.ReadDir(d.dir)
	for _, f := range files {
		if info, err := f.Info(); err == nil && time.Since(info.ModTime()) > entryLife {
			_ = os.Remove(filepath.Join(d.dir, f.Name()))
		}
	}
}

// writeAtomically does not sync: each reader notices a file that a power cut left short.
func writeAtomically(file string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(file), ".part")
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	err = errors.Join(err, f.Close())
	if err == nil {
		err = os.Rename(f.Name(), file)
	}
	if err != nil {
		_ = os.Remove(f.Name())
	}
	return err
}
