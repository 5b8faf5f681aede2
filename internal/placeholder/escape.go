package placeholder

import (
	"unicode/utf8"

	"tandem/internal/target"
)

// escape is how one value is written.
type escape uint8

const (
	verbatim  escape = iota
	asLine           // control characters become percent escapes
	asMarkup         // HTML's special characters become references
	asJSON           // the inside of a JSON string
	asURLData        // all but unreserved characters become percent escapes
	asPath           // encoded already, and keeps its slashes
	asQuery          // encoded already, and keeps all its separators
)

func (e escape) append(dst, value []byte) []byte {
	switch e {
	case asLine:
		return appendLine(dst, value)
	case asMarkup:
		return appendMarkup(dst, value)
	case asJSON:
		return appendJSON(dst, value)
	case asURLData:
		return target.AppendEncoded(dst, value)
	case asPath:
		return target.AppendRepaired(dst, value, &target.PathBytes)
	case asQuery:
		return target.AppendRepaired(dst, value, &target.QueryBytes)
	case verbatim:
	}
	return append(dst, value...)
}

func appendLine(dst, value []byte) []byte {
	for _, c := range value {
		if c < ' ' && c != '\t' || c == 0x7f {
			dst = target.AppendEscape(dst, c)
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}

func appendMarkup(dst, value []byte) []byte {
	for i, c := range value {
		switch c {
		case '<', '>', '&', '"', '\'':
			dst = append(dst, '&', '#', '0'+c/10, '0'+c%10, ';')
		default:
			dst = appendLine(dst, value[i:i+1])
		}
	}
	return dst
}

// appendJSON follows RFC 8259, sections 7 and 8.1: bytes that are not UTF-8 become U+FFFD.
func appendJSON(dst, value []byte) []byte {
	const digits = "0123456789abcdef"
	for len(value) > 0 {
		r, width := utf8.DecodeRune(value)
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', value[0])
		case r == '\n':
			dst = append(dst, '\\', 'n')
		case r < ' ':
			dst = append(dst, '\\', 'u', '0', '0', digits[r>>4], digits[r&15])
		default:
			dst = utf8.AppendRune(dst, r)
		}
		value = value[width:]
	}
	return dst
}
