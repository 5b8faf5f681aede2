package compose

import (
	"bytes"
	"io"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// zstdWindow is the most that a sender may ask for (RFC 9659, section 3).
const zstdWindow = 8 << 20

// decode undoes a content coding, and stops at the first byte past limit.
func decode(body []byte, coding string, limit int) ([]byte, *failure) {
	if coding == "" || len(body) == 0 {
		return body, nil
	}
	var plain io.Reader
	var err error
	switch source := bytes.NewReader(body); strings.ToLower(coding) {
	case "identity":
		return body, nil
	case "gzip", "x-gzip":
		plain, err = gzip.NewReader(source)
	case "deflate":
		plain, err = zlib.NewReader(source)
	case "br":
		plain = brotli.NewReader(source)
	case "zstd":
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(zstdWindow)); err == nil {
			defer decoder.Close()
		}
		plain = decoder
	default:
		return nil, &failure{what: "its reply has an unknown Content-Encoding"}
	}
	if err == nil {
		body, err = io.ReadAll(io.LimitReader(plain, int64(limit)+1))
	}
	switch {
	case err != nil:
		return nil, &failure{what: "its reply cannot be decompressed", cause: err}
	case len(body) > limit:
		return nil, tooLarge
	}
	return body, nil
}
