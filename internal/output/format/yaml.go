package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"

	yaml "go.yaml.in/yaml/v3"

	"github.com/driftaudit/driftaudit/internal/printable"
	"github.com/driftaudit/driftaudit/internal/result"
)

// writeYAML writes the JSON report as YAML, in the same order.
func writeYAML(w io.Writer, r *result.Result, _ Options) error {
	data, err := json.Marshal(r.Report)
	if err != nil {
		return err
	}

	root, err := yamlNode(json.NewDecoder(bytes.NewReader(data)))
	if err != nil {
		return err
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)

	if err := errors.Join(encoder.Encode(root), encoder.Close()); err != nil {
		return err
	}
	_, err = w.Write(printable.JSON(out.Bytes()))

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
