package store

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"time"

	"github.com/terrace/terrace/internal/heap"
	"github.com/terrace/terrace/internal/source"
)

// A database driver holds several copies of each value, so large content is stored in parts. Its own row is then a
// *head*, which says where the parts are. They are rows of the same table, whose IDs start with the content's name.
//
// The parts are written before the head, and each writing has its own. So a sweep that deletes an old head and its parts
// never takes any from a process that is storing the same content again.

const (
	partSize = 4 << 20
	// maxWhole is the most that is stored in one row.
	maxWhole = 4 * partSize
	// afterName starts the rest of a part's ID. It sorts after the IDs of the content's own rows.
	afterName = 0xff
	// The ID of a writing is the time and some random bytes. A part's ID has the name, afterName, that, and an offset.
	writingSize = 8 + 8
	partIDSize  = sha256.Size + 1 + writingSize + 8
)

// head is a stored format.
type head struct {
	Writing []byte `json:"writing"`
	Size    int    `json:"size"`
}

func headKind(h source.Hash) string { return "head of " + string(h) }

func (s *Store) partID(h source.Hash, of head, offset int) []byte {
	return binary.BigEndian.AppendUint64(slices.Concat(s.cipher.name(string(h)), []byte{afterName}, of.Writing), uint64(offset))
}

func partKind(id []byte) string { return "part " + hex.EncodeToString(id) }

// putParts stores large content, and returns its sealed head.
func (s *Store) putParts(h source.Hash, content []byte) ([]byte, error) {
	of := head{append(binary.BigEndian.AppendUint64(nil, uint64(time.Now().Unix())), random(8)...), len(content)}
	var garbage heap.Meter
	for offset := 0; offset < of.Size; offset += partSize {
		id := s.partID(h, of, offset)
		sealed, err := s.cipher.seal(partKind(id), content[offset:min(offset+partSize, of.Size)])
		if err != nil {
			return nil, err
		}
		if err := s.insertRows([][]byte{id}, [][]byte{sealed}); err != nil {
			return nil, err
		}
		garbage.Add(partSize)
	}
	return s.cipher.sealJSON(headKind(h), of)
}

func (s *Store) joinParts(h source.Hash, of head) ([]byte, error) {
	heap.MakeRoom(of.Size)
	content := make([]byte, 0, of.Size)
	var garbage heap.Meter
	for offset := 0; offset < of.Size; offset += partSize {
		id := s.partID(h, of, offset)
		sealed, err := s.blobRow(`SELECT sealed FROM blobs WHERE id = $1`, id)
		if err != nil {
			return nil, err
		}
		part, err := s.cipher.open(partKind(id), sealed)
		if err != nil {
			return nil, err
		}
		content = append(content, part...)
		garbage.Add(partSize)
	}
	return content, nil
}

func (b blobRow) isPart() bool { return len(b.id) == partIDSize }

// written returns when the writing of a part began.
func (b blobRow) written() time.Time {
	return time.Unix(int64(binary.BigEndian.Uint64(b.id[sha256.Size+1:])), 0)
}
