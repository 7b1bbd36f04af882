package cluster

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"testing"
)

func TestAStoreThatOutgrowsMemory(t *testing.T) {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)

	var s store
	defer s.close()

	// Random bytes do not compress, so they would stand in the file as they are.
	random, pieces := rand.NewChaCha8([32]byte{}), map[span][]byte{}

	for size := 0; size < maxInMemory*5/4; size += 10_000 {
		piece := make([]byte, 10_000)
		_, _ = random.Read(piece)

		at, err := s.add(piece)
		if err != nil {
			t.Fatal(err)
		}

		pieces[at] = piece
	}

	if err := s.flush(); err != nil || s.file == nil {
		t.Fatalf("nothing went to a file: %v", err)
	}

	written, _ := io.ReadAll(io.NewSectionReader(s.file, 0, s.size))
	reader := cursor{store: &s}

	for at, want := range pieces {
		if piece, err := reader.read(at); err != nil || !bytes.Equal(piece, want) {
			t.Fatalf("the piece at %v came back changed: %v", at, err)
		}

		if s.blocks[at.block].data == nil && bytes.Contains(written, want[:32]) {
			t.Fatal("the file is not encrypted")
		}
	}

	s.close()

	if left, _ := os.ReadDir(temporary); len(left) > 0 {
		t.Errorf("%v is left behind", left)
	}
}
