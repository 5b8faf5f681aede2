// Package report lays out measurements: as one self-contained HTML page with SVG plots, as Markdown, and
// as text for a terminal. It keeps no state, so any goroutine may call it.
package report

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"io"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"
)

//go:embed page.html
var pageSource string

var pageTemplate = template.Must(template.New("page").Funcs(template.FuncMap{
	// The plots escape their own text.
	"svg": func(c Chart) template.HTML { return template.HTML(SVG(c)) },
}).Parse(pageSource))

// Page is a whole report.
type Page struct {
	Title    string
	Facts    []string // the command, the machine, versions
	Problems []string // what went wrong or is missing, shown first
	Sections []Section
}

// Section is one experiment. Text, Charts and Settings appear only in HTML.
type Section struct {
	Title    string
	Text     []string
	Charts   []Chart
	Table    Table
	Target   string // what the table's verdicts are about
	Settings []Setting
}

// Setting is the lines of configuration that set one contender apart.
type Setting struct {
	Name  string
	Lines []string
}

// Table has a name in its first column and figures in the others.
type Table struct {
	Head []string
	Rows []Row
}

// Row is one line of a table.
type Row struct {
	Cells  []string
	Flawed bool // the run had errors or did not happen
}

// Save writes report.html and results.md into dir, and the raw measurements as results.json.
func Save[Raw any](dir string, page Page, raw Raw) error {
	var html bytes.Buffer
	if err := pageTemplate.Execute(&html, page); err != nil {
		return err
	}
	data, err := json.MarshalIndent(raw, "", "  ")
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "report.html"), html.Bytes(), 0o644),
		os.WriteFile(filepath.Join(dir, "results.md"), []byte(page.markdown()), 0o644),
		os.WriteFile(filepath.Join(dir, "results.json"), append(data, '\n'), 0o644),
	)
}

// Print writes the tables and the problems for a terminal.
func (p Page) Print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, section := range p.Sections {
		if len(section.Table.Rows) == 0 {
			continue
		}
		fmt.Fprintf(w, "\n%s\n%s\n", section.Title, strings.Join(section.Table.Head, "\t"))
		for _, row := range section.Table.Rows {
			fmt.Fprintln(w, strings.Join(row.Cells, "\t"))
		}
	}
	if len(p.Problems) > 0 {
		fmt.Fprintf(w, "\nProblems\n- %s\n", strings.Join(p.Problems, "\n- "))
	}
	return w.Flush()
}

var markdownEscapes = strings.NewReplacer(`\`, `\\`, "|", `\|`, "<", `\<`, "[", `\[`, "*", `\*`, "`", "\\`", "\n", " ")

func (p Page) markdown() string {
	var b strings.Builder
	line := func(cells []string) {
		for _, cell := range cells {
			fmt.Fprintf(&b, "| %s ", markdownEscapes.Replace(cell))
		}
		b.WriteString("|\n")
	}
	for _, fact := range p.Facts {
		fmt.Fprintf(&b, "- %s\n", markdownEscapes.Replace(fact))
	}
	for _, problem := range p.Problems {
		fmt.Fprintf(&b, "- **Problem:** %s\n", markdownEscapes.Replace(problem))
	}
	for _, section := range p.Sections {
		if len(section.Table.Rows) == 0 {
			continue
		}
		fmt.Fprintf(&b, "\n### %s\n\n", markdownEscapes.Replace(section.Title))
		if section.Target != "" {
			fmt.Fprintf(&b, "Target: %s\n\n", markdownEscapes.Replace(section.Target))
		}
		line(section.Table.Head)
		fmt.Fprintf(&b, "|---|%s\n", strings.Repeat("--:|", len(section.Table.Head)-1))
		for _, row := range section.Table.Rows {
			line(row.Cells)
		}
	}
	return b.String()
}
