package compress

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"math/bits"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/andybalholm/brotli/matchfinder"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"
)

// coding is a content coding. A body is its header, one or more runs, and its footer. Each run is
// made by one encoder and refers to no other run, so a slow body can give its encoder back.
type coding struct {
	name   string
	header string
	// checked is set if the footer is gzip's (RFC 1952, section 2.3.1). The others have none.
	checked  bool
	encoders sync.Pool
}

var codings = map[string]*coding{
	"gzip": {name: "gzip", header: "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff", checked: true, encoders: sync.Pool{New: newDeflate}},
	"zstd": {name: "zstd", encoders: sync.Pool{New: newZstd}},
	// A window of 1 MiB, and an empty metadata block to reach a byte's end (RFC 7932, sections 9.1 and 9.2).
	"br": {name: "br", header: "\x67\x00", encoders: sync.Pool{New: newBrotli}},
}

// ending is what follows a piece.
type ending uint8

const (
	endOfPiece ending = iota
	endOfRun
	endOfBody
)

// encoder makes runs. Its writer never fails, so neither does it.
type encoder interface {
	begin(w io.Writer)
	// encode holds nothing back: what it has written decodes to all that it was given.
	encode(piece []byte, then ending)
}

// checksum is the footer of gzip.
type checksum struct{ crc, size uint32 }

func (c *checksum) add(piece []byte) {
	c.crc, c.size = crc32.Update(c.crc, crc32.IEEETable, piece), c.size+uint32(len(piece))
}

func (c *checksum) append(dst []byte) []byte {
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(dst, c.crc), c.size)
}

// deflateEncoder makes blocks of one gzip member, since browsers read no second one.
type deflateEncoder struct{ *flate.Writer }

func newDeflate() any {
	w, _ := flate.NewWriter(nil, 5) // the level is valid
	return deflateEncoder{w}
}

func (e deflateEncoder) begin(w io.Writer) { e.Reset(w) }

func (e deflateEncoder) encode(piece []byte, then ending) {
	_, _ = e.Write(piece)
	if then == endOfBody {
		_ = e.Close()
	} else if len(piece) > 0 {
		_ = e.Flush()
	}
}

// zstdEncoder makes a frame of each run (RFC 8878, section 3.1).
type zstdEncoder struct{ *zstd.Encoder }

func newZstd() any {
	// The options are valid. With a concurrency of 1 the encoder starts no goroutine.
	w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedDefault),
		zstd.WithWindowSize(256<<10), zstd.WithLowerEncoderMem(true), zstd.WithZeroFrames(true))
	return zstdEncoder{w}
}

func (e zstdEncoder) begin(w io.Writer) { e.Reset(w) }

func (e zstdEncoder) encode(piece []byte, then ending) {
	_, _ = e.Write(piece)
	if then == endOfPiece {
		_ = e.Flush()
	} else {
		_ = e.Close()
	}
}

// brotliEncoder makes meta-blocks. brotli.Writer cannot take over a stream that another has begun,
// but the parts that it is made of can: brotli.Encoder refers to no earlier meta-block.
type brotliEncoder struct {
	w       io.Writer
	finder  matchfinder.ZM
	blocks  brotli.Encoder
	matches []matchfinder.Match
	out     []byte
}

func newBrotli() any {
	e := &brotliEncoder{finder: matchfinder.ZM{MaxDistance: 128 << 10}}
	e.blocks.Encode(nil, nil, nil, true) // it writes a stream's header only the first time
	return e
}

func (e *brotliEncoder) begin(w io.Writer) {
	e.w = w
	e.finder.Reset()
}

func (e *brotliEncoder) encode(piece []byte, then ending) {
	e.matches = e.matches[:0]
	if len(piece) > 0 {
		e.matches = e.finder.FindMatches(e.matches, piece)
	} else if then != endOfBody {
		return
	}
	// Only at the end of a stream does the encoder give up its last bits.
	if e.out = e.blocks.Encode(e.out[:0], piece, e.matches, true); then != endOfBody {
		e.out = reopen(e.out)
	}
	_, _ = e.w.Write(e.out)
}

// reopen turns the empty last meta-block that ends stream, the bits 1 1, into an empty metadata
// block, 0 1 1 0 0 0. Zeros fill the byte after either (RFC 7932, section 9.2).
func reopen(stream []byte) []byte {
	last := len(stream) - 1
	start := 8*last + bits.Len8(stream[last]) - 2
	if start+6 > 8*len(stream) {
		stream = append(stream, 0)
	}
	for _, bit := range [...]int{start, start + 2} {
		stream[bit/8] ^= 1 << (bit % 8)
	}
	return stream
}
