package api

import (
	"context"
	"net/http"

	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/server/auth"
)

func (a *api) fileRoutes() {
	add(a, route{"GET /stacks/{name}/files", "list-files", "List the files that a unit's applies have written", http.StatusOK, a.onStack(auth.ReadState)},
		func(ctx context.Context, in *struct {
			OnStack
			OnUnit
		}) (report.FileList, error) {
			files, err := a.service.Files(ctx, in.Name, in.unit())
			return report.FileListOf(head(), in.unit(), files), err
		})
	addRaw(a, route{"GET /stacks/{name}/files/content", "get-file", "Read a file that an apply wrote, including any secrets", http.StatusOK, a.onStack(auth.ReadState)},
		func(ctx context.Context, in *struct {
			OnStack
			OnUnit
			Path string `query:"path" required:"true" doc:"Relative to the stack's folder, as in the list of files."`
		}) (*file, error) {
			content, err := a.service.File(ctx, in.Name, in.unit(), in.Path)
			return &file{"application/octet-stream", content}, err
		})
}
