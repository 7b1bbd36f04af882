package document

import (
	"errors"
	"io"
	"regexp"
	"strings"

	yaml "go.yaml.in/yaml/v3"
)

// The limits are far above real use: etcd stores no object over 1.5 MiB.
const (
	// MaxManifest bounds one document of a manifest, with its aliases expanded.
	MaxManifest = 16 << 20
	// MaxDump bounds one object of a dump, or a YAML document that is not a List in block style.
	MaxDump = 64 << 20
	// MaxDepth bounds the nesting of any document.
	MaxDepth = 200
)

// ErrTooLarge is the error of a Budget that is spent.
var ErrTooLarge = errors.New("too large")

// Budget is a reader that fails at its limit. io.LimitReader would pretend that the input had ended.
type Budget struct {
	io.Reader
	Left int
}

func (b *Budget) Read(p []byte) (int, error) {
	if b.Left < 0 {
		return 0, ErrTooLarge
	}

	n, err := b.Reader.Read(p[:min(len(p), b.Left+1)])
	if b.Left -= n; b.Left < 0 {
		return n, ErrTooLarge
	}

	return n, err
}

// IsTooDeepToParse reports whether a YAML or JSON parser gave up at its own limit on nesting, which is far above MaxDepth.
func IsTooDeepToParse(err error) bool {
	return err != nil && strings.Contains(err.Error(), "exceeded max depth")
}

// tooDeep reports whether valid JSON is nested past MaxDepth.
func tooDeep(data []byte) bool {
	depth := 0
	quoted := false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			if depth++; depth > MaxDepth {
				return true
			}
		case c == '}' || c == ']':
			depth--
		}
	}

	return false
}

var anchor = regexp.MustCompile(`&[\w-]`)

// ExpandsPast reports whether aliases blow a YAML document up past the limit. The parser's own
// check counts nodes, so it lets many aliases of one long string through.
func ExpandsPast(doc []byte, limit int) bool {
	var root yaml.Node
	if !anchor.Match(doc) || yaml.Unmarshal(doc, &root) != nil {
		return false
	}
	sizes := map[*yaml.Node]int{}
	var size func(*yaml.Node) int
	size = func(n *yaml.Node) int {
		if n.Alias != nil {
			n = n.Alias
		}

		if known, ok := sizes[n]; ok {
			return known
		}

		if n.Anchor != "" {
			sizes[n] = limit + 1 // An anchor that contains itself is endless.
		}

		total := len(n.Value) + 1
		for _, child := range n.Content {
			total = min(total+size(child), limit+1)
		}

		if n.Anchor != "" {
			sizes[n] = total
		}

		return total
	}

	return size(&root) > limit
}
