package soak

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"
)

const (
	scriptField = "Soak-Script"
	idField     = "X-Request-Id"
	idPrefix    = "soak-"
	maxBody     = 8 << 20
	events      = 8
)

// A script travels in a request's head. It tells the upstream what to expect and how to answer,
// so both ends know every byte that is due.
type script struct {
	Serial  int
	Upload  int // filler bytes in the request's body; 0 for no body
	Size    int // filler bytes in the reply's
	Form    form
	Framing framing
	Delay   time.Duration
	// Fault befalls the first attempt that reaches an upstream, so that a second can succeed.
	Fault fault
	// CutAt is the share of the reply that is sent before a fault that breaks it.
	CutAt float64
}

type form int

const (
	plainText form = iota
	eventStream
	composed
)

type framing int

const (
	byLength framing = iota
	byChunks
	byClose // HTTP/2 has no such framing, and sends no length instead
	framings
)

func (s script) id() string { return idPrefix + strconv.Itoa(s.Serial) }

func (s script) String() string {
	text, _ := json.Marshal(s) // numbers and strings always encode
	return string(text)
}

func (s script) upload() []byte {
	if s.Upload == 0 {
		return nil
	}
	return seal(s.id()+"/upload", s.Upload)
}

// reply is the body that the client must get.
func (s script) reply() []byte {
	switch s.Form {
	case eventStream:
		var stream []byte
		for i := range events {
			stream = fmt.Appendf(stream, "data: %s\n\n", seal(fmt.Sprintf("%s/%d", s.id(), i), s.Size/events))
		}
		return stream
	case composed:
		return fmt.Appendf(nil, `{"first":%s,"beside":%s,"after":%s}`, s.part("first"), s.part("beside"), s.part("after-"+s.id()))
	default:
		return seal(s.id(), s.Size)
	}
}

// part is the reply to one call of a composition.
func (s script) part(name string) []byte {
	return fmt.Appendf(nil, `{"id":%q,"text":"%s"}`, s.id(), seal(s.id()+"/"+name, s.Size))
}

// filler is letters that compress by half and do not repeat.
var filler = sync.OnceValue(func() []byte {
	text := make([]byte, 2*maxBody)
	_, _ = rand.NewChaCha8([32]byte{}).Read(text) // it cannot fail
	for i, b := range text {
		text[i] = 'a' + b%16
	}
	return text
})

// seal makes a body: the name, filler that depends on it, and a checksum of both.
func seal(name string, size int) []byte {
	start := int(crc32.ChecksumIEEE([]byte(name)) % maxBody)
	body := append(make([]byte, 0, len(name)+size+10), name+" "...)
	body = append(body, filler()[start:start+size]...)
	return fmt.Appendf(body, " %08x", crc32.ChecksumIEEE(body))
}

// compare holds the bytes that came against those that were due. A body whose transfer visibly
// broke may be short, but what came of it must still be right.
func compare(got, due []byte, looksWhole bool) (failed check, detail string) {
	if !bytes.HasPrefix(due, got) {
		at := 0
		for at < len(due) && got[at] == due[at] {
			at++
		}
		from := max(0, at-16)
		return wrongBytes, fmt.Sprintf("from byte %d of %d came %.60q in place of %.60q", from, len(due), got[from:], due[from:])
	}
	if looksWhole && len(got) < len(due) {
		return cutLooksWhole, fmt.Sprintf("it ended in good order after %d of %d bytes", len(got), len(due))
	}
	return "", ""
}
