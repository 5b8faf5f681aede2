package compress

import (
	"slices"
	"sync/atomic"
	"time"

	"tandem/internal/exchange"
	"tandem/internal/message"
	"tandem/internal/offload"
	"tandem/internal/reactor"
)

const (
	// maxBodies is how many responses are being compressed at once. Others are sent as they are.
	maxBodies = 1024
	// maxLeases is how many bodies keep an encoder from one piece to the next, and lease is for how
	// long. The others borrow one for each piece, which costs them some of the saving.
	maxLeases = 64
	lease     = 5 * time.Second
	// maxBlock is the most that an encoder is given at once, which bounds its buffers.
	maxBlock = 128 << 10
)

var (
	workers        = offload.Workers{Size: offload.Cores}
	bodies, leases atomic.Int32
)

func take(count *atomic.Int32, limit int32) bool {
	if count.Add(1) > limit {
		count.Add(-1)
		return false
	}
	return true
}

// body is the pump.Source that compresses another body. It has one of the places in bodies.
type body struct {
	plain  *exchange.Stream
	coding *coding
	begun  bool
	sum    checksum
	// out gathers one step's output, so that the client's reactor is woken once for it.
	out []byte

	// encoder is nil between steps, unless the body has its lease.
	encoder encoder
	// leaseEnd is 0 until the body has had its one lease. alarm is set while it has it.
	leaseEnd time.Duration
	alarm    *time.Timer
}

func (b *body) Write(p []byte) (int, error) {
	b.out = reactor.Append(b.out, p)
	return len(p), nil
}

func (b *body) Step(out *exchange.Stream, room bool, w exchange.Waker) (exchange.StreamState, *message.Header) {
	var piece exchange.Piece
	if room {
		piece = b.plain.Take(w)
	}
	expired := b.alarm != nil && reactor.Now() >= b.leaseEnd
	switch {
	case piece.State == exchange.Ended:
		b.encode(piece.Data, endOfBody)
	case len(piece.Data) == 0 && !expired:
	case !expired && b.holdsLease(w):
		b.encode(piece.Data, endOfPiece)
	default:
		b.encode(piece.Data, endOfRun)
	}
	out.Write(b.out)
	reactor.Recycle(b.out)
	reactor.Recycle(piece.Data)
	b.out = nil
	if piece.Trailer != nil {
		trailer := new(message.Header) // the plain body's is not this body's to change
		for name, value := range piece.Trailer.All() {
			if !isDigest(name) {
				trailer.AddBytes(name, value)
			}
		}
		piece.Trailer = trailer
	}
	return piece.State, piece.Trailer
}

// holdsLease takes a lease if the body may.
func (b *body) holdsLease(w exchange.Waker) bool {
	if b.leaseEnd == 0 && take(&leases, maxLeases) {
		b.leaseEnd = reactor.Now() + lease
		b.alarm = time.AfterFunc(lease, w.Wake)
	}
	return b.alarm != nil
}

func (b *body) encode(data []byte, then ending) {
	if !b.begun {
		b.begun, b.out = true, reactor.Append(b.out, []byte(b.coding.header))
	}
	if b.coding.checked {
		b.sum.add(data)
	}
	e := b.encoder
	b.encoder = nil // one that panics is not used again
	if e == nil {
		e = b.coding.encoders.Get().(encoder)
		e.begin(b)
	}
	for ; len(data) > maxBlock; data = data[maxBlock:] {
		e.encode(data[:maxBlock], endOfPiece)
	}
	e.encode(data, then)
	if b.encoder = e; then != endOfPiece {
		b.giveBack()
	}
	if then == endOfBody && b.coding.checked {
		b.out = reactor.Append(b.out, b.sum.append(make([]byte, 0, 8)))
	}
}

func (b *body) giveBack() {
	if b.encoder != nil {
		b.coding.encoders.Put(b.encoder)
		b.encoder = nil
	}
	if b.alarm != nil {
		b.alarm.Stop()
		b.alarm = nil
		leases.Add(-1)
	}
}

func (b *body) Close() {
	b.plain.Abandon()
	b.plain = nil // it is part of an exchange, and a pooled encoder still points here
	b.giveBack()
	bodies.Add(-1)
}

// isDigest reports whether a field is a hash of the plain body.
func isDigest(name []byte) bool {
	return slices.ContainsFunc([]string{"Content-Digest", "Repr-Digest", "Digest", "Content-MD5"}, func(digest string) bool {
		return message.EqualFold(name, digest)
	})
}
