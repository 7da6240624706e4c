package source

import "encoding/json"

// PutJSON stores a document as a blob.
func PutJSON[T any](blobs Blobs, doc T) (Hash, error) {
	content, err := json.Marshal(doc)
	if err != nil {
		return "", err
	}
	return blobs.PutBlob(content)
}

// JSON returns a document that PutJSON stored. The empty hash gives the zero value.
func JSON[T any](blobs Blobs, h Hash) (doc T, err error) {
	if h == "" {
		return doc, nil
	}
	content, err := blobs.Blob(h)
	if err == nil {
		err = json.Unmarshal(content, &doc)
	}
	return doc, err
}
