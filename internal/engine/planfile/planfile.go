// Package planfile reads and edits the parts of a saved plan that the engine's JSON does not give. The file's format is
// not a stable interface, so callers must cope with no answer, as they must for an encrypted plan.
package planfile

import (
	"archive/zip"
	"bytes"
	"io/fs"

	"google.golang.org/protobuf/encoding/protowire"
)

// A saved plan is a zip archive that holds a Protocol Buffers message. These are the archive's file names and the
// message's field numbers.
const (
	planMember  = "tfplan"
	stateMember = "tfstate" // as the plan has refreshed it, but with no check results

	planResources   = 3
	planOutputs     = 4
	planChecks      = 19
	resourceDeposed = 7
	resourceChange  = 9
	resourceAddress = 13
	outputName      = 1
	outputChange    = 2
	changeValues    = 2 // the last is the planned one
	valueMsgpack    = 1
	checkKind       = 1
	checkAddress    = 2
	checkStatus     = 3
	checkObjects    = 4
	objectAddress   = 1
	objectStatus    = 2
	objectMessages  = 3
)

// ValueKey names a resource instance or an output.
type ValueKey struct {
	Output  bool
	Address string
}

// member returns one file of the archive, or nil.
func member(file []byte, name string) []byte {
	archive, err := zip.NewReader(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil
	}
	content, err := fs.ReadFile(archive, name)
	if err != nil {
		return nil
	}
	return content
}

// Values returns the planned value of each resource and output, in MessagePack.
func Values(file []byte) map[ValueKey][]byte {
	plan := member(file, planMember)
	values := map[ValueKey][]byte{}
	for _, r := range fields(plan, planResources) {
		if len(last(r, resourceDeposed)) == 0 {
			values[ValueKey{Address: string(last(r, resourceAddress))}] = last(r, resourceChange, changeValues, valueMsgpack)
		}
	}
	for _, o := range fields(plan, planOutputs) {
		values[ValueKey{Output: true, Address: string(last(o, outputName))}] = last(o, outputChange, changeValues, valueMsgpack)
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

// enumName returns the name of an enum field's value. A field that is absent has the first value.
func enumName(message []byte, want protowire.Number, names []string) (name string, known bool) {
	var value uint64
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return "", false
		}
		if number == want && kind == protowire.VarintType {
			value, _ = protowire.ConsumeVarint(message[protowire.SizeTag(number):])
		}
		message = message[size:]
	}
	if value >= uint64(len(names)) {
		return "", false
	}
	return names[value], names[value] != ""
}
