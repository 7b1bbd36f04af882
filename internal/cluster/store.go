package cluster

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"os"

	"github.com/klauspost/compress/s2"
)

const (
	blockSize = 64 << 10
	// maxInMemory is how much a store holds, once compressed, before it goes on in a file.
	maxInMemory = 16 << 20
)

// store keeps the pieces of a dump so that each can be read again without the rest, whatever the
// dump's format and wherever it came from. They are compressed in blocks. A dump holds Secrets, so
// what goes to the temporary folder is encrypted with a key that only this process ever has.
type store struct {
	blocks   []block
	open     []byte
	inMemory int

	file   *os.File
	size   int64
	cipher cipher.AEAD
}

// block is in memory, or at an offset in the file.
type block struct {
	data   []byte
	offset int64
	length int
}

// span is where one piece is.
type span struct{ block, start, end int32 }

func (s *store) add(piece []byte) (span, error) {
	at := span{int32(len(s.blocks)), int32(len(s.open)), int32(len(s.open) + len(piece))}

	if s.open = append(s.open, piece...); len(s.open) < blockSize {
		return at, nil
	}

	return at, s.flush()
}

// flush ends the open block.
func (s *store) flush() error {
	packed := s2.Encode(nil, s.open)
	s.open = s.open[:0]

	if s.inMemory += len(packed); s.inMemory <= maxInMemory {
		s.blocks = append(s.blocks, block{data: bytes.Clone(packed)})
		return nil
	}

	if s.file == nil {
		if err := s.startFile(); err != nil {
			return err
		}
	}

	n, err := s.file.Write(s.cipher.Seal(nil, nil, packed, nil))
	s.blocks, s.size = append(s.blocks, block{offset: s.size, length: n}), s.size+int64(n)

	return err
}

func (s *store) startFile() error {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // It never fails.

	keyed, err := aes.NewCipher(key)
	if err != nil {
		return err
	}

	if s.cipher, err = cipher.NewGCMWithRandomNonce(keyed); err != nil {
		return err
	}

	if s.file, err = os.CreateTemp("", "driftaudit-"); err == nil {
		// Where an open file can be removed, not even a crash leaves it behind.
		_ = os.Remove(s.file.Name())
	}

	return err
}

func (s *store) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}

// cursor reads pieces. It keeps its last block, so those are best read in order.
type cursor struct {
	*store
	block int32
	plain []byte
}

// read gives a piece, which is good until the next read.
func (c *cursor) read(at span) (piece []byte, err error) {
	if c.plain == nil || c.block != at.block {
		b := c.blocks[at.block]

		if b.data == nil {
			sealed := make([]byte, b.length)
			if _, err = c.file.ReadAt(sealed, b.offset); err == nil {
				b.data, err = c.cipher.Open(sealed[:0], nil, sealed, nil)
			}
		}

		if err == nil {
			c.block = at.block
			c.plain, err = s2.Decode(c.plain[:cap(c.plain)], b.data)
		}

		if err != nil {
			c.plain = nil
			return nil, err
		}
	}

	return c.plain[at.start:at.end], nil
}
