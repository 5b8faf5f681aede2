package reactor

import "github.com/panjf2000/gnet/v2/pkg/pool/byteslice"

// Append is append for a buffer that is borrowed from the process's pool. A nil buffer is empty.
func Append(buffer, more []byte) []byte {
	if size := len(buffer) + len(more); size > cap(buffer) {
		grown := append(byteslice.Get(size)[:0], buffer...)
		Recycle(buffer)
		buffer = grown
	}
	return append(buffer, more...)
}

// Recycle gives a buffer from Append back. Nothing may refer to it afterwards.
func Recycle(buffer []byte) { byteslice.Put(buffer) }

// backlog is a queue of bytes that holds no buffer while it is empty.
type backlog struct {
	buffer []byte
	start  int
}

func (b *backlog) bytes() []byte { return b.buffer[b.start:] }

func (b *backlog) add(more []byte) {
	if b.start > 0 && len(b.buffer)+len(more) > cap(b.buffer) {
		b.buffer, b.start = b.buffer[:copy(b.buffer, b.bytes())], 0
	}
	b.buffer = Append(b.buffer, more)
}

func (b *backlog) drop(n int) {
	if b.start += n; b.start == len(b.buffer) {
		b.clear()
	}
}

func (b *backlog) clear() {
	Recycle(b.buffer)
	*b = backlog{}
}
