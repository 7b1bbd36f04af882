package format

import (
	"bufio"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/driftaudit/driftaudit/internal/printable"
)

// ANSI styles.
const (
	plain  = ""
	bold   = "1"
	faint  = "2"
	red    = "1;31"
	green  = "1;32"
	yellow = "1;33"
)

// cell is a piece of a line. All text reaches the page through a cell, and is escaped there.
type cell struct{ style, text string }

// page lays text out for a terminal.
type page struct {
	*bufio.Writer
	Options
	started bool
}

// maxColumn is the widest that one long name can make a column.
const maxColumn = 36

// rows writes lines whose cells are aligned.
func (p *page) rows(indent int, rows ...[]cell) {
	var widths []int

	for _, row := range rows {
		for i, c := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}

			widths[i] = max(widths[i], min(uniseg.StringWidth(printable.Line(c.text)), maxColumn))
		}
	}

	for _, row := range rows {
		p.row(indent, widths, row)
	}
}

// row writes cells at the start of their columns. Text that does not fit continues under the second column, and is
// broken only at spaces.
func (p *page) row(indent int, widths []int, cells []cell) {
	hang := indent + 2
	if len(cells) > 1 {
		hang = indent + widths[0] + 2
	}

	pen := pen{page: p, hang: hang}

	for i, c := range cells {
		pen.write(c, indent)

		if i < len(widths) && widths[i] > 0 {
			indent += widths[i] + 2
		}
	}

	p.blank()
}

func (p *page) line(indent int, style, text string) { p.row(indent, nil, []cell{{style, text}}) }

// paragraph writes a line that wraps to its own indentation.
func (p *page) paragraph(indent int, style, text string) {
	(&pen{page: p, hang: indent}).write(cell{style, text}, indent)
	p.blank()
}

func (p *page) blank() {
	_ = p.WriteByte('\n')
	p.started = true
}

func (p *page) heading(text string) {
	if p.started {
		p.blank()
	}

	p.line(0, bold, text)
}

// pen is the place in a line that is being written.
type pen struct {
	*page
	column, hang int
	wrapped      bool
}

// write starts a cell at a column, or after what is there already.
func (p *pen) write(c cell, column int) {
	gap := column - p.column
	if p.column > 0 && (gap < 2 || p.wrapped) {
		gap = 2
	}

	var run strings.Builder

	for word := range strings.SplitSeq(printable.Line(c.text), " ") {
		if word == "" {
			gap++
			continue
		}

		width := uniseg.StringWidth(word)

		if p.Width > 0 && p.column+gap+width > p.Width {
			p.styled(c.style, &run)

			if p.column > 0 {
				p.blank()
			}

			// A long name gets as much of the line as it needs.
			p.column = 0
			p.wrapped = true
			gap = max(0, min(p.hang, p.Width-width))
		}

		if run.Len() == 0 {
			_, _ = p.WriteString(strings.Repeat(" ", gap))
		} else {
			run.WriteString(strings.Repeat(" ", gap))
		}

		run.WriteString(word)
		p.column = p.column + gap + width
		gap = 1
	}

	p.styled(c.style, &run)
}

func (p *page) styled(style string, run *strings.Builder) {
	text := run.String()
	if p.Color && style != plain && text != "" {
		text = "\x1b[" + style + "m" + text + "\x1b[0m"
	}

	_, _ = p.WriteString(text)
	run.Reset()
}
