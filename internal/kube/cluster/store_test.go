package cluster

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestAStoreGivesBackItsPiecesInAnyOrder(t *testing.T) {
	var s store

	random := rand.NewChaCha8([32]byte{})
	pieces := map[span][]byte{}

	// Some pieces are larger than a block.
	for size := 1; size < 3*blockSize; size += 3001 {
		piece := make([]byte, size)
		_, _ = random.Read(piece)
		pieces[s.add(piece)] = piece
	}

	s.flush()

	reader := cursor{store: &s}

	for at, want := range pieces {
		if piece, err := reader.read(at); err != nil || !bytes.Equal(piece, want) {
			t.Fatalf("the piece at %v came back changed: %v", at, err)
		}
	}
}
