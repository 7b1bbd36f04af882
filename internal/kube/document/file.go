package document

import (
	"bytes"
	"io"
	"os"

	"github.com/driftaudit/driftaudit/internal/refusal"
)

// Open opens a file, or gives stdin for "-".
func Open(name string, stdin io.Reader) (io.ReadCloser, error) {
	if replay, canReplay := stdin.(*Replay); name == "-" && canReplay {
		return io.NopCloser(replay.fromTheStart()), nil
	}

	if name == "-" {
		return io.NopCloser(stdin), nil
	}

	f, err := os.Open(name)
	if err != nil {
		return nil, refusal.File("read", name, err)
	}

	return f, nil
}

// InFile opens a file, decodes its text, and runs Each or EachOfDump on it.
func InFile(each func(string, io.Reader, func(Document) error) error, name string, stdin io.Reader, visit func(Document) error) error {
	f, err := Open(name, stdin)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()

	return each(name, Text(f), visit)
}

// ReadFile reads the whole of a file as text, up to a limit in bytes.
func ReadFile(name string, stdin io.Reader, limit int) ([]byte, error) {
	f, err := Open(name, stdin)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()

	data, err := io.ReadAll(&Budget{Reader: Text(f), Left: limit})
	if err != nil {
		return nil, ReadError(name, err, limit)
	}

	return data, nil
}

// Replay wraps standard input so that it can be opened several times. Like a file, it starts from the beginning each
// time.
type Replay struct {
	io.Reader
	read bytes.Buffer
}

func (r *Replay) fromTheStart() io.Reader {
	return io.MultiReader(bytes.NewReader(r.read.Bytes()), io.TeeReader(r.Reader, &r.read))
}
