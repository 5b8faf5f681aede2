package placeholder

import (
	"strings"

	"tandem/internal/config"
)

// token is a run of literal text, or the name inside a placeholder's braces.
type token struct {
	text        string
	placeholder bool
	// filled marks text that came, wholly or partly, from a variable or a file.
	filled bool
}

// tokenize cuts text at its placeholders and at the edges of what was filled in.
func tokenize(text config.Text) []token {
	s := text.Value
	filled := make([]bool, len(s))
	for _, span := range text.Filled {
		for i := span.Start; i < span.End; i++ {
			filled[i] = true
		}
	}
	written := func(i int, c byte) bool { return i < len(s) && s[i] == c && !filled[i] }
	// closing returns the index of the brace that ends a placeholder which opens at i, or 0.
	closing := func(i int) int {
		if !written(i, '{') {
			return 0
		}
		if end := i + 1 + nameLen(s[i+1:]); end > i+1 && written(end, '}') {
			return end
		}
		return 0
	}

	var tokens []token
	from := 0
	flush := func(to int) {
		if to > from {
			tokens = append(tokens, token{text: s[from:to], filled: filled[from]})
		}
		from = to
	}
	for i := 0; i < len(s); i++ {
		if filled[i] != filled[from] {
			flush(i)
		}
		open, end := i, closing(i)
		if inner := closing(i + 1); inner > 0 && written(i, '{') && written(inner+1, '}') {
			open, end = i+1, inner
		}
		if end == 0 {
			continue
		}
		flush(i)
		t := token{text: s[open+1 : end], placeholder: true}
		for _, f := range filled[open:end] {
			t.filled = t.filled || f
		}
		if open > i { // {{name}} stands for {name}
			t.text, t.placeholder = s[open:end+1], false
			end++
		}
		tokens = append(tokens, t)
		i, from = end, end+1
	}
	flush(len(s))
	return tokens
}

// nameLen measures a word with an optional dotted tail. What JSON, CSS and most scripts put
// between braces does not fit.
func nameLen(s string) int {
	n := 0
	for n < len(s) && (isLetter(s[n]) || n > 0 && (s[n] == '_' || s[n] == '-' || '0' <= s[n] && s[n] <= '9')) {
		n++
	}
	if n == 0 || n == len(s) || s[n] != '.' {
		return n
	}
	isClaim := s[:n] == "claims" // issuers name theirs like cognito:groups, or by a URL
	for n < len(s) && s[n] > ' ' && (strings.IndexByte(`{}()"',:;=\`, s[n]) < 0 || isClaim && s[n] == ':') {
		n++
	}
	return n
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
