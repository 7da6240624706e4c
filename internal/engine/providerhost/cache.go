package providerhost

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// cached is the index file of one cached schema. There is one for each environmentKind.
type cached struct {
	Protocol      int
	HasIdentities bool
	File          string // holds both replies
	Split         int
	Checksum      uint32
}

// fullSchema returns the provider's whole schema. If several hosts lack it at once, one asks the provider and the
// others wait.
func (p *proxy) fullSchema(ctx context.Context) (schema, error) {
	dir := p.provider.Schemas
	name := filepath.Join(dir, environmentKind(p.host.env)+".json")
	if s, ok := load(name); ok {
		return s, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return schema{}, err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return schema{}, err
	}
	defer func() { _ = lock.Unlock() }()
	if s, ok := load(name); ok {
		return s, nil
	}
	s, err := p.requestSchema(ctx)
	if err != nil {
		return s, err
	}
	_ = save(name, s) // without room for it, the next command asks again
	return s, nil
}

// environmentKind hashes the parts of an environment that a schema can depend on. A required setting becomes optional
// once a variable gives it a default, so names count. A variable can switch features on, so values such as "true"
// count. Other values are left out, since they differ from one CI job to the next.
func environmentKind(env []string) string {
	var kind []string
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		ignored := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
		switch {
		case value == "" || slices.ContainsFunc([]string{"TF_VAR_", "TF_HTTP_", "TERRACE_", "SHLVL", "OLDPWD"}, ignored):
		case slices.Contains([]string{"true", "false", "1", "0", "yes", "no", "on", "off"}, strings.ToLower(value)):
			kind = append(kind, pair)
		default:
			kind = append(kind, name)
		}
	}
	slices.Sort(kind)
	return digest([]byte(strings.Join(kind, "\x00")))
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}

func load(name string) (schema, bool) {
	var c cached
	text, err := os.ReadFile(name)
	if err != nil || json.Unmarshal(text, &c) != nil {
		return schema{}, false
	}
	data, err := os.ReadFile(filepath.Join(filepath.Dir(name), c.File))
	if _, known := protocols[c.Protocol]; err != nil || !known || c.Split < 0 || c.Split > len(data) || crc32.ChecksumIEEE(data) != c.Checksum {
		return schema{}, false
	}
	return schema{Protocol: c.Protocol, HasIdentities: c.HasIdentities, Schema: data[:c.Split], Identities: data[c.Split:]}, true
}

// save needs the folder's lock.
func save(name string, s schema) error {
	dir, data := filepath.Dir(name), slices.Concat(s.Schema, s.Identities)
	c := cached{Protocol: s.Protocol, HasIdentities: s.HasIdentities, File: digest(data) + ".schema", Split: len(s.Schema), Checksum: crc32.ChecksumIEEE(data)}
	text, err := json.Marshal(c)
	err = errors.Join(err, replace(filepath.Join(dir, c.File), data))
	if err != nil {
		return err
	}
	evict(dir)
	return replace(name, text)
}

// evict keeps the newest few schemas. A provider encodes its maps in no fixed order, so equal ones seldom share a file.
func evict(dir string) {
	const most = 8
	entries, _ := os.ReadDir(dir)
	var schemas []os.FileInfo
	for _, e := range entries {
		if info, err := e.Info(); err == nil && filepath.Ext(e.Name()) == ".schema" {
			schemas = append(schemas, info)
		}
	}
	slices.SortFunc(schemas, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range schemas[min(most, len(schemas)):] {
		_ = os.Remove(filepath.Join(dir, old.Name()))
	}
}

func replace(name string, data []byte) error {
	if err := os.WriteFile(name+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(name+".new", name)
}
