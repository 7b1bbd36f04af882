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

// read streams the events of one file.
func read(ctx context.Context, name string, stdin io.Reader, visit func(*event)) error {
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
		if json.Unmarshal(lines.Bytes(), &e) != nil || e.APIVersion != "audit.k8s.io/v1" {
			notAnEvent := refusal.New(report.ReasonUnreadable, "%s, line %d: not one whole audit.k8s.io/v1 event in JSON.", name, number)
			return cmp.Or(readError(name, lines.Err()), error(notAnEvent))
		}

		visit(&e)

		for i := range e.Items {
			visit(&e.Items[i])
		}
	}

	return cmp.Or(ctx.Err(), readError(name, lines.Err()))
}

func readError(name string, err error) error {
	_, isCorrupt := errors.AsType[flate.CorruptInputError](err)

	switch {
	case err == nil:
		return nil
	case errors.Is(err, bufio.ErrTooLong):
		err = document.ErrTooLarge
	case isCorrupt, errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, gzip.ErrChecksum), errors.Is(err, gzip.ErrHeader):
		return refusal.New(report.ReasonUnreadable, "%s is a gzip file that is damaged or cut short.", name)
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
