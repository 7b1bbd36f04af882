package cluster

import (
	"bytes"

	"github.com/klauspost/compress/s2"
)

const blockSize = 64 << 10

// store keeps the pieces of a dump in memory, compressed in blocks. Each piece can be read again
// without the rest, whatever the dump's format and wherever the dump came from.
type store struct {
	blocks [][]byte
	// open is the block that is being filled. It is not compressed yet.
	open []byte
}

// span is where one piece is.
type span struct{ block, start, end int32 }

func (s *store) add(piece []byte) span {
	at := span{int32(len(s.blocks)), int32(len(s.open)), int32(len(s.open) + len(piece))}

	if s.open = append(s.open, piece...); len(s.open) >= blockSize {
		s.flush()
	}

	return at
}

// flush ends the open block.
func (s *store) flush() {
	// The encoder's buffer is as large as its input, so only a copy of the result is kept.
	s.blocks = append(s.blocks, bytes.Clone(s2.Encode(nil, s.open)))
	s.open = s.open[:0]
}

// cursor reads pieces. It keeps the last block that it unpacked, so pieces are best read in order.
type cursor struct {
	store *store
	block int32
	plain []byte
}

// read gives a piece. The piece is valid until the next read.
func (c *cursor) read(at span) (piece []byte, err error) {
	if c.plain == nil || c.block != at.block {
		c.block = at.block

		if c.plain, err = s2.Decode(c.plain[:cap(c.plain)], c.store.blocks[at.block]); err != nil {
			return nil, err
		}
	}

	return c.plain[at.start:at.end], nil
}
