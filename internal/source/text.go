package source

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/terrace/terrace/internal/diag"
)

// MaxTextSize is the size of the largest file that is parsed, in bytes.
const MaxTextSize = 32 << 20

// ReadValidText is ReadText for a parser's input: it refuses a file that is too large or in no known encoding.
func (t *Tree) ReadValidText(name string) ([]byte, error) {
	if f, _ := t.File(name); f.Size > MaxTextSize {
		return nil, TextTooLarge(name)
	}
	text, err := t.ReadText(name)
	if err != nil {
		return nil, err
	}
	return text, CheckEncoding(name, text).Err()
}

// TextTooLarge returns the error for a file that is over MaxTextSize.
func TextTooLarge(name string) diag.Diagnostic {
	return diag.Errorf("File is too large", "Terrace reads up to %d MiB of configuration from one file. Split it.", MaxTextSize>>20).At(diag.Pos{File: name})
}

// CheckEncoding refuses text that is not UTF-8. A JSON parser would silently replace the invalid bytes.
func CheckEncoding(name string, text []byte) diag.List {
	if utf8.Valid(text) {
		return nil
	}
	at := diag.Pos{File: name}
	for line := range bytes.Lines(text) {
		at.Line++
		if !utf8.Valid(line) {
			break
		}
	}
	return diag.List{diag.Errorf("File is not UTF-8", "This line has a character in another encoding, such as Windows-1252. Save the file as UTF-8.").At(at)}
}

// ReadText returns a text file as UTF-8; see DecodeText.
func (t *Tree) ReadText(name string) ([]byte, error) {
	// The text of a parsed file is still in memory, and checking its hash is much quicker than reading the store.
	f, _ := t.File(name)
	if kept := t.Syntax.Text(name); kept != nil && HashOf(kept) == f.Hash {
		return bytes.Clone(kept), nil
	}
	raw, err := t.ReadFile(name)
	if err != nil {
		return nil, err
	}
	text, err := DecodeText(raw)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return text, nil
}

// DecodeText removes a byte order mark, and converts UTF-16 to UTF-8 if the mark says so. It does not change line
// endings.
func DecodeText(raw []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	return text, err
}
