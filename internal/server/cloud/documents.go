package cloud

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"

	"github.com/hashicorp/go-tfe"
	"github.com/hashicorp/jsonapi"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/heap"
)

func (c *call) send(status int, document any) error {
	text, err := json.Marshal(document)
	if err != nil {
		return err
	}
	c.w.Header().Set("Content-Type", jsonapi.MediaType)
	c.w.WriteHeader(status)
	_, _ = c.w.Write(text)
	return nil
}

// answer sends one resource, with all that it refers to.
func answer[T any](c *call, status int, resource *T) error {
	document, err := jsonapi.Marshal(resource)
	if err != nil {
		return err
	}
	return c.send(status, document)
}

// The sizes of a page, as HCP Terraform has them.
const (
	defaultPage = 20
	maxPage     = 100
)

// answerPage sends the page of a list that the request asks for.
func answerPage[T any](c *call, all []*T) error {
	size := min(c.positive("page[size]", defaultPage), maxPage)
	return sendPage(c, all, size, c.positive("page[number]", 1))
}

// answerAll sends a list as one page, since the clients ask for only the first of some lists.
func answerAll[T any](c *call, all []*T) error { return sendPage(c, all, max(len(all), 1), 1) }

func sendPage[T any](c *call, all []*T, size, number int) error {
	pages := slices.Collect(slices.Chunk(all, size))
	page := []*T{}
	if number <= len(pages) {
		page = pages[number-1]
	}
	payload, err := jsonapi.Marshal(page)
	if err != nil {
		return err
	}
	at := tfe.Pagination{CurrentPage: number, PreviousPage: number - 1, TotalCount: len(all), TotalPages: max(len(pages), 1)}
	if number < len(pages) {
		at.NextPage = number + 1
	}
	document, _ := payload.(*jsonapi.ManyPayload)
	document.Meta = &jsonapi.Meta{"pagination": at}
	return c.send(http.StatusOK, document)
}

// positive reads a number from the query.
func (c *call) positive(name string, otherwise int) int {
	n, err := strconv.ParseInt(c.r.URL.Query().Get(name), 10, 32)
	if err != nil || n < 1 {
		return otherwise
	}
	return int(n)
}

func (c *call) done() error {
	c.w.WriteHeader(http.StatusNoContent)
	return nil
}

func (c *call) fail(err error) {
	status, diags := c.s.Explain(err)
	var document jsonapi.ErrorsPayload
	for _, d := range diags.Only(diag.Error) {
		title := d.Summary
		if d.File != "" {
			title = d.Pos.String() + ": " + title
		}
		document.Errors = append(document.Errors, &jsonapi.ErrorObject{Status: strconv.Itoa(status), Title: title, Detail: d.Detail})
	}
	_ = c.send(status, document) // it is plain text, so it can be encoded
}

// request is a document that a client sends. Go-tfe's types for these can be written but not read.
type request[Attributes any] struct {
	Attributes    Attributes
	Relationships struct {
		Workspace     related
		Configuration related `json:"configuration-version"`
	}
}

type related struct{ Data struct{ ID string } }

func read[Attributes any](c *call) (request[Attributes], error) {
	var document struct{ Data request[Attributes] }
	err := json.NewDecoder(c.r.Body).Decode(&document)
	if err != nil && !errors.As(err, new(*http.MaxBytesError)) { // the decoder's own words may quote a secret
		err = diag.Errorf("The body cannot be read", "It must be one JSON:API document.")
	}
	return document.Data, err
}

// content reads a body that is a file. One of known length is held in memory just once.
func (c *call) content(limit int64) (content []byte, err error) {
	switch size := c.r.ContentLength; {
	case size > limit:
		return nil, &http.MaxBytesError{Limit: limit}
	case size < 0:
		content, err = io.ReadAll(c.r.Body)
	default:
		heap.MakeRoom(int(size))
		content = make([]byte, size)
		_, err = io.ReadFull(c.r.Body, content)
	}
	if err != nil && !errors.As(err, new(*http.MaxBytesError)) {
		err = diag.Errorf("The file did not arrive whole", "Nothing was changed. Send it again.")
	}
	return content, err
}

func (c *call) sendFile(kind string, content []byte) error {
	c.w.Header().Set("Content-Type", kind)
	c.w.Header().Set("Content-Length", strconv.Itoa(len(content)))
	_, _ = c.w.Write(content)
	return nil
}
