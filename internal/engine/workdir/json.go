package workdir

import "bytes"

// jsonIndex has the positions in a JSON file that the HCL library does not give out.
type jsonIndex struct {
	objects map[int]span // by the offset of the closing brace
	strings []span       // with their quotes
}

func indexJSON(text []byte) *jsonIndex {
	ix := &jsonIndex{objects: map[int]span{}}
	var open []int
	for i := 0; i < len(text); i++ {
		last := len(open) - 1
		switch {
		case text[i] == '"':
			end := stringEnd(text, i)
			ix.strings = append(ix.strings, span{i, end})
			i = end - 1
		case text[i] == '{':
			open = append(open, i)
		case text[i] == '}' && last >= 0:
			ix.objects[i] = span{open[last], i + 1}
			open = open[:last]
		}
	}
	return ix
}

// stringEnd returns the offset after the string that opens at start.
func stringEnd(text []byte, start int) int {
	for i := start + 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(text)
}

const jsonSpace = " \t\r\n"

// isMemberValue tells the value of an object's member from an array's element.
func isMemberValue(text []byte, value span) bool {
	return bytes.HasSuffix(bytes.TrimRight(text[:value.start], jsonSpace), []byte(":"))
}

// dropSpareCommas blanks, in place, the commas that removing elements from arrays has left.
func dropSpareCommas(text []byte) {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = stringEnd(text, i) - 1
		case ',':
			before, after := bytes.TrimRight(text[:i], jsonSpace), bytes.TrimLeft(text[i+1:], jsonSpace)
			if bytes.HasSuffix(before, []byte("[")) || bytes.HasPrefix(after, []byte("]")) || bytes.HasPrefix(after, []byte(",")) {
				text[i] = ' '
			}
		}
	}
}
