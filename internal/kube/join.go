package kube

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"

	"github.com/multimage-build/multimage/internal/text"
)

// Join returns files as one stream: of JSON if all are, and otherwise of YAML. A
// lone file stays as it is. Of several, each is in UTF-8 with no byte-order
// mark, which may stand only at the start of a stream.
func Join(files []File) []byte {
	if len(files) == 1 {
		return files[0].Data
	}
	var parts [][]byte
	allJSON := true
	for _, file := range files {
		data := text.Decode(file.Data)
		if len(bytes.TrimSpace(data)) == 0 {
			continue
		}
		values, isJSON := splitJSON(data)
		allJSON = allJSON && isJSON
		parts = append(parts, values...)
	}
	var stream []byte
	for i, part := range parts {
		// A stream that starts with a brace is taken for JSON throughout.
		wantsMarker := i > 0 || jsonStart.Match(part)
		if wantsMarker && !allJSON && !hasMarker.Match(part) {
			stream = append(stream, "---\n"...)
		}
		stream = append(stream, part...)
		if !bytes.HasSuffix(part, []byte("\n")) {
			stream = append(stream, '\n')
		}
	}
	return stream
}

var hasMarker = regexp.MustCompile(`^(---\s|%)`)

// splitJSON cuts a stream of JSON before each value but the first, since YAML has
// one to a document. It returns anything else whole.
func splitJSON(data []byte) (values [][]byte, isJSON bool) {
	decoder, start := json.NewDecoder(bytes.NewReader(data)), 0
	for {
		var value json.RawMessage
		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			return values, true
		}
		if err != nil {
			return [][]byte{data}, false
		}
		end := len(data) - len(bytes.TrimLeft(data[decoder.InputOffset():], " \t\r\n"))
		values = append(values, data[start:end])
		start = end
	}
}
