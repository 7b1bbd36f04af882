package saved

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/driftaudit/driftaudit/cmd/internal/output/hosting"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// MaxLine bounds a hosting line once its pieces are joined.
const MaxLine = 8 * hosting.MaxLine

// line is one hosting line.
type line struct {
	number int
	// writer is the text before the marker, without timestamps. It tells the lines of interleaved pods apart.
	writer     string
	key, value string
}

var (
	// A container runtime's own file: P is a piece of a line, and F ends it.
	criLine   = regexp.MustCompile(`^\S+ (stdout|stderr) ([PF])(?: |$)`)
	timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?`)
)

// unwrap takes a runtime's framing off a physical line. whole is false if the line goes on.
func unwrap(raw []byte) (stream string, text []byte, whole bool) {
	raw = bytes.TrimRight(raw, "\r\n")
	if m := criLine.FindSubmatch(raw[:min(len(raw), 80)]); m != nil {
		return string(m[1]), raw[len(m[0]):], m[2][0] == 'F'
	}

	var docker struct{ Log, Stream string }
	if bytes.HasPrefix(raw, []byte(`{"log":`)) && json.Unmarshal(raw, &docker) == nil {
		return docker.Stream, []byte(docker.Log), strings.HasSuffix(docker.Log, "\n")
	}

	return "", raw, true
}

func hostingLines(log []byte) ([]line, error) {
	var lines []line
	pieces := map[string][]byte{}
	number := 0

	take := func(text []byte) {
		if before, after, ok := bytes.Cut(text, []byte(hosting.Marker)); ok {
			key, value, _ := strings.Cut(strings.TrimSpace(string(after)), "=")
			lines = append(lines, line{number, strings.TrimSpace(timestamp.ReplaceAllString(string(before), "")), key, value})
		}
	}
	for raw := range bytes.Lines(log) {
		number++

		stream, text, whole := unwrap(raw)
		if pieces[stream] = append(pieces[stream], text...); len(pieces[stream]) > MaxLine {
			return nil, refusal.New(report.ReasonLimit, "limit: line %d is longer than %d MiB", number, MaxLine>>20)
		}

		if whole {
			take(pieces[stream])
			pieces[stream] = pieces[stream][:0]
		}
	}

	if bytes.Contains(pieces["stdout"], []byte(hosting.Marker)) {
		return nil, cutOff(number)
	}

	return lines, nil
}
