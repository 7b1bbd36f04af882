package format

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	yaml "go.yaml.in/yaml/v3"

	"github.com/driftaudit/driftaudit/internal/printable"
	"github.com/driftaudit/driftaudit/internal/result"
)

// writeYAML writes the JSON report as YAML, in the same order.
func writeYAML(out io.Writer, r *result.Result, _ Options) error {
	w := withoutMarkers{out}

	data, err := json.Marshal(r.Report)
	if err != nil {
		return err
	}

	decoder := json.NewDecoder(bytes.NewReader(data))
	if _, err := decoder.Token(); err != nil {
		return err
	}

	for decoder.More() && err == nil {
		var key *yaml.Node
		var value json.RawMessage

		if key, err = yamlNode(decoder); err == nil {
			err = decoder.Decode(&value)
		}

		if err == nil {
			err = writeYAMLField(w, key, value)
		}
	}

	return err
}

// withoutMarkers escapes "::", which can appear only in a quoted string. Each write to it must consist of whole lines.
type withoutMarkers struct{ io.Writer }

func (w withoutMarkers) Write(lines []byte) (int, error) {
	_, err := w.Writer.Write(printable.JSON(lines))
	return len(lines), err
}

// writeYAMLField writes a list one item at a time, since the encoder needs memory of a hundred times the size of its
// input.
func writeYAMLField(w io.Writer, key *yaml.Node, value json.RawMessage) error {
	decoder := json.NewDecoder(bytes.NewReader(value))

	if isLong := len(value) > len("[]") && value[0] == '['; !isLong {
		node, err := yamlNode(decoder)
		if err != nil {
			return err
		}

		return WriteYAML(w, "", &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key, node}})
	}

	_, errOpening := decoder.Token()
	_, err := fmt.Fprintln(w, key.Value+":")

	for err = cmp.Or(errOpening, err); decoder.More() && err == nil; {
		var item *yaml.Node
		if item, err = yamlNode(decoder); err == nil {
			err = WriteYAML(w, "  ", []*yaml.Node{item})
		}
	}

	return err
}

// WriteYAML writes a value as part of a document, with each line indented.
func WriteYAML[T any](w io.Writer, indent string, value T) error {
	var text, indented bytes.Buffer

	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)

	if err := errors.Join(encoder.Encode(value), encoder.Close()); err != nil {
		return err
	}

	for line := range bytes.Lines(text.Bytes()) {
		indented.WriteString(indent)
		indented.Write(line)
	}

	_, err := indented.WriteTo(w)

	return err
}

// Every other string is quoted, so that no YAML reader of any version takes it for something else.
var (
	bare        = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9./-]*$`)
	yamlKeyword = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|true|false|null)$`)
)

func yamlNode(decoder *json.Decoder) (*yaml.Node, error) {
	decoder.UseNumber()

	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}

	node := &yaml.Node{Kind: yaml.ScalarNode}
	switch token := token.(type) {
	case string:
		if node.Value = token; !bare.MatchString(token) || yamlKeyword.MatchString(token) {
			node.Style = yaml.DoubleQuotedStyle
		}
	case json.Delim:
		if node.Kind = yaml.MappingNode; token == '[' {
			node.Kind = yaml.SequenceNode
		}

		for decoder.More() {
			child, err := yamlNode(decoder)
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err = decoder.Token()
	default:
		var text []byte
		text, err = json.Marshal(token)
		node.Value = string(text)
	}

	return node, err
}
