package placeholder

import (
	"slices"

	"tandem/internal/exchange"
)

// KeptKey is a Key template that can outlive the fields which it reads.
type KeptKey struct {
	parts []part
	// notes has, for each part, the name that its value is kept under, or "".
	notes []string
}

// Keeping returns t as a KeptKey, or nil if none of the header fields that it reads needs keeping.
func (t *Template) Keeping(needed func(field string) bool) *KeptKey {
	k := &KeptKey{parts: t.parts, notes: make([]string, len(t.parts))}
	for i, p := range t.parts {
		if p.source == header && needed(p.text) {
			k.notes[i] = "key.header." + p.text
		} else if p.source == cookie && needed("Cookie") {
			k.notes[i] = "key.cookie." + p.text
		}
	}
	if !slices.ContainsFunc(k.notes, func(note string) bool { return note != "" }) {
		return nil
	}
	return k
}

// Request keeps the values. It is a filter that goes before those that remove the fields.
func (k *KeptKey) Request(x *exchange.Exchange) exchange.Verdict {
	for i, note := range k.notes {
		if note != "" {
			x.Notes.Add(note, k.parts[i].read(nil, x))
		}
	}
	return exchange.Continue
}

// Response does nothing.
func (*KeptKey) Response(*exchange.Exchange) {}

// Append is Template.Append with the values that were kept.
func (k *KeptKey) Append(dst []byte, x *exchange.Exchange) []byte {
	for i, note := range k.notes {
		if kept := x.Notes.Get(note); kept != nil {
			dst = append(dst, kept...)
		} else {
			dst = appendParts(dst, k.parts[i:i+1], x, nil)
		}
	}
	return dst
}
