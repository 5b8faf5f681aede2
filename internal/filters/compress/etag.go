package compress

import (
	"bytes"

	"tandem/internal/message"
)

// The strong tag "v1" becomes W/"v1~gzip". It is weak since the compressed bytes depend on how the
// body happened to arrive. The mark tells which tags in a later request stand for a strong one, as
// If-Match needs, and an upstream that compares tags as text needs too.

// appendMarked appends the tag of the compressed body. It appends nothing unless tag is a strong one.
func appendMarked(dst, tag []byte, c *coding) []byte {
	if len(tag) < 2 || tag[0] != '"' || tag[len(tag)-1] != '"' {
		return dst
	}
	dst = append(append(dst, "W/"...), tag[:len(tag)-1]...)
	return append(append(append(dst, '~'), c.name...), '"')
}

// unmark restores the tags of these codings in a request's field, and returns the marked ones.
func unmark(h *message.Header, field string, codings ...*coding) (marked []byte) {
	var buffer [256]byte
	list := buffer[:0]
	for value := range h.Values(field) {
		for len(value) > 0 {
			var tag []byte
			if tag, value = cutTag(value); len(tag) == 0 {
				continue
			}
			if len(list) > 0 {
				list = append(list, ", "...)
			}
			if open := unmarked(tag, codings); open != nil {
				list, marked = append(append(list, open...), '"'), append(marked, tag...)
			} else {
				list = append(list, tag...)
			}
		}
	}
	if marked != nil {
		h.Set(field, list)
	}
	return marked
}

// cutTag cuts a list at its first comma outside quotes.
func cutTag(list []byte) (tag, rest []byte) {
	quoted := false
	for i, c := range list {
		if quoted = quoted != (c == '"'); c == ',' && !quoted {
			return message.TrimSpace(list[:i]), list[i+1:]
		}
	}
	return message.TrimSpace(list), nil
}

// unmarked returns the original of a marked tag, without its closing quote, or nil.
func unmarked(tag []byte, codings []*coding) []byte {
	mark := bytes.LastIndexByte(tag, '~')
	if mark < 0 || !bytes.HasPrefix(tag, []byte(`W/"`)) || tag[len(tag)-1] != '"' {
		return nil
	}
	for _, c := range codings {
		if string(tag[mark+1:len(tag)-1]) == c.name {
			return tag[len("W/"):mark]
		}
	}
	return nil
}
