package plantypes

import (
	"archive/zip"
	"bytes"
	"io/fs"

	"google.golang.org/protobuf/encoding/protowire"
)

// A saved plan is a zip archive with a Protocol Buffers message. Its format is not promised, so only types
// are taken from it, and the tests hold these numbers against each engine.
const (
	planMember = "tfplan"

	planResources   = 3
	planOutputs     = 4
	resourceDeposed = 7
	resourceChange  = 9
	resourceAddress = 13
	outputName      = 1
	outputChange    = 2
	changeValues    = 2 // the last is the planned one
	valueMsgpack    = 1
)

type valueKey struct {
	output  bool
	address string
}

// plannedValues returns the planned value of each resource and output, in MessagePack.
func plannedValues(file []byte) map[valueKey][]byte {
	archive, err := zip.NewReader(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil
	}
	plan, err := fs.ReadFile(archive, planMember)
	if err != nil {
		return nil
	}
	values := map[valueKey][]byte{}
	for _, r := range fields(plan, planResources) {
		if len(last(r, resourceDeposed)) == 0 {
			values[valueKey{address: string(last(r, resourceAddress))}] = last(r, resourceChange, changeValues, valueMsgpack)
		}
	}
	for _, o := range fields(plan, planOutputs) {
		values[valueKey{output: true, address: string(last(o, outputName))}] = last(o, outputChange, changeValues, valueMsgpack)
	}
	return values
}

// fields returns the contents of a message's strings or messages with one number.
func fields(message []byte, want protowire.Number) (found [][]byte) {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil
		}
		if number == want && kind == protowire.BytesType {
			content, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):])
			found = append(found, content)
		}
		message = message[size:]
	}
	return found
}

// last follows a path of numbers through nested messages, taking the last field with each.
func last(message []byte, path ...protowire.Number) []byte {
	for _, number := range path {
		found := fields(message, number)
		if len(found) == 0 {
			return nil
		}
		message = found[len(found)-1]
	}
	return message
}
