package mediatype

import (
	"path"
	"strings"
)

// HTML is the type of a page.
const HTML = "text/html" + utf8

const utf8 = "; charset=utf-8"

// OfFile returns the type that a file's name stands for, or "". Unlike package mime it does not
// ask the system, so every machine gives the same answer.
func OfFile(name string) string { return byExtension[strings.ToLower(path.Ext(name))] }

var byExtension = map[string]string{
	".html": HTML,
	".htm":  HTML,
	".css":  "text/css" + utf8,
	".js":   "text/javascript" + utf8,
	".mjs":  "text/javascript" + utf8,
	".cjs":  "text/javascript" + utf8,
	".txt":  "text/plain" + utf8,
	".md":   "text/markdown" + utf8,
	".csv":  "text/csv" + utf8,
	".ics":  "text/calendar" + utf8,
	".vtt":  "text/vtt" + utf8,

	".json":        "application/json",
	".map":         "application/json",
	".jsonld":      "application/ld+json",
	".geojson":     "application/geo+json",
	".webmanifest": "application/manifest+json",
	".xml":         "application/xml",
	".xhtml":       "application/xhtml+xml",
	".atom":        "application/atom+xml",
	".rss":         "application/rss+xml",
	".yaml":        "application/yaml",
	".yml":         "application/yaml",
	".wasm":        "application/wasm",
	".pdf":         "application/pdf",
	".epub":        "application/epub+zip",
	".zip":         "application/zip",
	".gz":          "application/gzip",
	".tgz":         "application/gzip",
	".zst":         "application/zstd",
	".tar":         "application/x-tar",

	".svg":  "image/svg+xml",
	".png":  "image/png",
	".apng": "image/apng",
	".jpg":  "image/jpeg",
	".jpeg": "image/jpeg",
	".gif":  "image/gif",
	".webp": "image/webp",
	".avif": "image/avif",
	".jxl":  "image/jxl",
	".bmp":  "image/bmp",
	".tif":  "image/tiff",
	".tiff": "image/tiff",
	".ico":  "image/vnd.microsoft.icon",

	".woff":  "font/woff",
	".woff2": "font/woff2",
	".ttf":   "font/ttf",
	".otf":   "font/otf",

	".mp3":  "audio/mpeg",
	".m4a":  "audio/mp4",
	".aac":  "audio/aac",
	".flac": "audio/flac",
	".ogg":  "audio/ogg",
	".opus": "audio/ogg",
	".wav":  "audio/wav",
	".mp4":  "video/mp4",
	".m4s":  "video/iso.segment",
	".mov":  "video/quicktime",
	".ogv":  "video/ogg",
	".webm": "video/webm",
	".m3u8": "application/vnd.apple.mpegurl",
	".mpd":  "application/dash+xml",
	".gltf": "model/gltf+json",
	".glb":  "model/gltf-binary",
}
