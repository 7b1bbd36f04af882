// Package auditlog finds out from the API server's audit log which users are behind the managers of a report's findings.
package auditlog

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/flate"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/driftaudit/driftaudit/internal/kube/document"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// event is the part of an audit.k8s.io/v1 Event that is read. The bodies of requests and replies are not.
type event struct {
	Kind, APIVersion       string
	Stage, Verb            string
	RequestURI, UserAgent  string
	User, ImpersonatedUser struct{ Username string }
	ObjectRef              struct{ APIGroup, Resource, Namespace, Name, Subresource string }
	ResponseStatus         struct{ Code int }

	RequestReceivedTimestamp, StageTimestamp time.Time

	// Items are those of an EventList, as the webhook backend sends them.
	Items []event
}

// maxLine allows for a request and a reply of the largest size that the server takes, several times over.
const maxLine = 16 << 20

var gzipMagic = []byte{0x1f, 0x8b}

// tally counts the lines of one file.
type tally struct {
	events int
	// cut lines hold only the start of an event. nameless events are writes that name no user.
	cut, nameless int
}

// gap says what the file lacks, or gives "".
func (t tally) gap(name string) string {
	const consequence = " So some findings may lack their users."

	switch {
	case t.events+t.cut == 0:
		return name + " holds no event." + consequence
	case t.cut+t.nameless == 0:
		return ""
	}

	const counts = "Part of %s was passed over. Lines that are cut short: %d. Writes that name no user: %d."

	return fmt.Sprintf(counts, name, t.cut, t.nameless) + consequence
}

// isCut reports whether a line that is no whole event starts as one. A log service cuts a long line, as CloudWatch does
// for EKS. The last line of a log that is still being written is cut too.
func isCut(line []byte) bool {
	const start = `{"kind":"Event","apiVersion":"audit.k8s.io/v1"`

	line = bytes.TrimSpace(line)

	return bytes.HasPrefix(line, []byte(start[:min(len(line), len(start))])) || bytes.HasSuffix(line, []byte("[Truncated...]"))
}

// read streams the writes of one file.
func (t *tally) read(ctx context.Context, name string, stdin io.Reader, visit func(*event)) error {
	file, err := document.Open(name, stdin)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()

	buffered := bufio.NewReader(file)

	var content io.Reader = buffered
	if start, _ := buffered.Peek(len(gzipMagic)); bytes.Equal(start, gzipMagic) {
		if content, err = gzip.NewReader(buffered); err != nil {
			return readError(name, err)
		}
	}

	lines := bufio.NewScanner(document.Text(content))
	lines.Buffer(make([]byte, 0, 1<<20), maxLine)

	for number := 1; lines.Scan() && ctx.Err() == nil; number++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}

		var e event

		switch err := json.Unmarshal(lines.Bytes(), &e); {
		case err != nil && isCut(lines.Bytes()):
			t.cut++
		case err != nil, e.APIVersion != "audit.k8s.io/v1":
			notAnEvent := refusal.New(report.ReasonUnreadable,
				"%s, line %d: this is not one whole audit.k8s.io/v1 event in JSON. Give the log with one event on each line.", name, number)
			return cmp.Or(readError(name, lines.Err()), error(notAnEvent))
		default:
			t.take(&e, visit)
		}
	}

	return cmp.Or(ctx.Err(), readError(name, lines.Err()))
}

func (t *tally) take(e *event, visit func(*event)) {
	t.events++

	switch {
	case !e.wrote():
	case e.User.Username == "":
		t.nameless++
	default:
		visit(e)
	}

	for i := range e.Items {
		t.take(&e.Items[i], visit)
	}
}

func readError(name string, err error) error {
	_, isCorrupt := errors.AsType[flate.CorruptInputError](err)

	switch {
	case err == nil:
		return nil
	case errors.Is(err, bufio.ErrTooLong):
		err = document.ErrTooLarge
	case isCorrupt, errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, gzip.ErrChecksum), errors.Is(err, gzip.ErrHeader):
		return refusal.New(report.ReasonUnreadable, "%s is a gzip file that is damaged or cut short. Copy it again.", name)
	}

	return document.ReadError(name, err, maxLine)
}

func (e *event) query() url.Values {
	_, query, _ := strings.Cut(e.RequestURI, "?")
	values, _ := url.ParseQuery(query)

	return values
}

// wrote reports whether the request asked to change something, and succeeded.
func (e *event) wrote() bool {
	changes := slices.Contains([]string{"create", "update", "patch", "delete", "deletecollection"}, e.Verb)
	return changes && e.Stage == "ResponseComplete" && e.ResponseStatus.Code/100 == 2 && !e.query().Has("dryRun")
}

// manager is the field manager's name that the server gave the write. It is the name in the request or, failing that,
// the start of the user agent.
func (e *event) manager() string {
	const longest = 128

	agent, _, _ := strings.Cut(e.UserAgent, "/")

	return cmp.Or(e.query().Get("fieldManager"), agent[:min(len(agent), longest)])
}

func (e *event) user() string {
	if other := e.ImpersonatedUser.Username; other != "" {
		return e.User.Username + " as " + other
	}

	return e.User.Username
}
