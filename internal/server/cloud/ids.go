package cloud

import (
	"encoding/base64"
	"strings"
	"unicode/utf8"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/service"
)

// An ID holds all that is needed to find what it names, so none is stored. It starts with its kind.
type idKind string

const (
	workspaceID idKind = "ws-"
	projectID   idKind = "prj-"
	versionID   idKind = "sv-"
	outputID    idKind = "wsout-"
	uploadID    idKind = "cv-"
)

const idSeparator = "\x00"

func (kind idKind) of(parts ...string) string {
	return string(kind) + base64.RawURLEncoding.EncodeToString([]byte(strings.Join(parts, idSeparator)))
}

// parts returns the parts of an ID, which must be n.
func (kind idKind) parts(id string, n int) ([]string, error) {
	encoded, ok := strings.CutPrefix(id, string(kind))
	joined, err := base64.RawURLEncoding.DecodeString(encoded)
	parts := strings.Split(string(joined), idSeparator)
	if !ok || err != nil || len(parts) != n || !utf8.Valid(joined) {
		return nil, catalog.NotFound("ID", id)
	}
	return parts, nil
}

// within returns the ID of a workspace, or with more parts, of something in it.
func (kind idKind) within(w *service.Workspace, more ...string) string {
	ref := w.Ref()
	return kind.of(append([]string{ref.StackID, ref.Unit.Deployment, string(ref.Unit.Component)}, more...)...)
}

// find reads an ID that within made with n more parts.
func (kind idKind) find(c *call, id string, n int) (w *service.Workspace, more []string, _ error) {
	parts, err := kind.parts(id, 3+n)
	if err != nil {
		return nil, nil, err
	}
	w, err = c.s.WorkspaceAt(c.ctx(), service.WorkspaceRef{StackID: parts[0], Unit: addr.Unit{Deployment: parts[1], Component: addr.Component(parts[2])}})
	return w, parts[3:], err
}
