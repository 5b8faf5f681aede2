package exchange

import (
	"sync"

	"tandem/internal/message"
	"tandem/internal/reactor"
)

// highWater is how much a stream holds before its writer is asked to wait. The reader takes all
// of it at once, which resumes the writer.
const highWater = 64 << 10

// StreamState is how a body stands at its writer's end.
type StreamState uint8

// A stream goes from Flowing to Ended or to Broken, and stays there.
const (
	Flowing StreamState = iota
	Ended
	Broken
)

// Stream carries a body from one goroutine to another. It holds no buffer while it is empty.
type Stream struct {
	mu        sync.Mutex
	data      []byte
	trailer   *message.Header
	reader    Waker   // waits for data or the end
	writer    Waker   // waits for room
	tap       *Stream // gets a copy of what is written
	total     int64
	limit     int64
	state     StreamState
	abandoned bool
}

// Piece is the next part of a body.
type Piece struct {
	// Data is the reader's, to pass to reactor.Recycle.
	Data []byte
	// Trailer may come with the state Ended.
	Trailer *message.Header
	// State is how the stream stands after Data.
	State StreamState
}

// Write adds a copy of p. It reports false, and adds nothing, if that would pass the Limit.
func (s *Stream) Write(p []byte) bool {
	if len(p) == 0 {
		return true
	}
	s.mu.Lock()
	if s.limit != 0 && s.total+int64(len(p)) > s.limit {
		s.mu.Unlock()
		return false
	}
	s.total += int64(len(p))
	if !s.abandoned {
		s.data = reactor.Append(s.data, p)
	}
	if s.tap != nil && !s.tap.offer(p) {
		s.tap = nil
	}
	s.unlockAndWake(&s.reader)
	return true
}

// End says that the body is whole.
func (s *Stream) End(trailer *message.Header) { s.finish(Ended, trailer) }

// Break says that the rest of the body will never come. After End it does nothing.
func (s *Stream) Break() { s.finish(Broken, nil) }

func (s *Stream) finish(state StreamState, trailer *message.Header) {
	s.mu.Lock()
	if s.state == Flowing {
		s.state, s.trailer = state, trailer
		if s.tap != nil {
			s.tap.finish(state, trailer)
		}
	}
	s.unlockAndWake(&s.reader)
}

// Room tells the writer whether to go on. If not, w is woken when it may.
func (s *Stream) Room(w Waker) (room, abandoned bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	room = len(s.data) < highWater
	s.writer = w
	return room, s.abandoned
}

// Take returns all that has been written since its last call. If the stream is still Flowing, w
// is woken when there is more to know.
func (s *Stream) Take(w Waker) Piece {
	s.mu.Lock()
	piece := Piece{s.data, s.trailer, s.state}
	s.data = nil
	if s.state == Flowing {
		s.reader = w
	}
	if len(piece.Data) < highWater || s.state != Flowing {
		s.mu.Unlock()
	} else {
		s.unlockAndWake(&s.writer)
	}
	return piece
}

// Abandon says that nobody will read the rest. It is dropped as it is written.
func (s *Stream) Abandon() {
	s.mu.Lock()
	reactor.Recycle(s.data)
	s.data, s.reader, s.abandoned = nil, nil, true
	if s.state != Flowing {
		s.writer = nil
	}
	s.unlockAndWake(&s.writer)
}

// Limit bounds the whole body, and reports whether what has been written so far is within it.
func (s *Stream) Limit(n int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.limit = n
	return s.total <= n
}

// Ended reports whether the whole body has been written.
func (s *Stream) Ended() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state == Ended
}

// Total returns how many bytes have been written.
func (s *Stream) Total() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.total
}

func (s *Stream) unlockAndWake(waiter *Waker) {
	w := *waiter
	*waiter = nil
	s.mu.Unlock()
	if w != nil {
		w.Wake()
	}
}
