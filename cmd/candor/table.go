package main

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/candor-init/candor/internal/text"
)

// tone is the colour of a row's second cell on a terminal.
type tone string

const (
	good    tone = "32"
	unsure  tone = "33"
	bad     tone = "31"
	heading tone = "1"
)

// tableRow is one line of a table.
type tableRow struct {
	Cells []string
	Tone  tone
}

// table prints aligned columns. Unlike text/tabwriter, it does not count colour codes as width.
func table(out io.Writer, colour bool, titles []string, rows []tableRow) {
	rows = append([]tableRow{{titles, heading}}, rows...)
	widths := make([]int, len(titles))
	for _, row := range rows {
		for i, cell := range row.Cells {
			row.Cells[i] = text.Line(cell, 1024)
			widths[i] = max(widths[i], utf8.RuneCountInString(row.Cells[i]))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row.Cells {
			padding := strings.Repeat(" ", widths[i]-utf8.RuneCountInString(cell)+2)
			if colour && (row.Tone == heading || row.Tone != "" && i == 1) {
				cell = "\x1b[" + string(row.Tone) + "m" + cell + "\x1b[0m"
			}
			line.WriteString(cell + padding)
		}
		fmt.Fprintln(out, strings.TrimRight(line.String(), " "))
	}
}
