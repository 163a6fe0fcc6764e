package main

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/candor-init/candor/internal/text"
)

// style is an ANSI colour or attribute code.
type style string

const (
	green  style = "32"
	yellow style = "33"
	red    style = "31"
	bold   style = "1"
)

type tableRow struct {
	cells []string
	style style // bold applies to the whole row; a colour only to the second cell, which holds the outcome, such as "failing"
}

// writeTable prints aligned columns. Unlike text/tabwriter, it does not count colour codes as width.
func writeTable(out io.Writer, colour bool, titles []string, rows []tableRow) {
	rows = append([]tableRow{{titles, bold}}, rows...)
	widths := make([]int, len(titles))
	for _, row := range rows {
		for i, cell := range row.cells {
			row.cells[i] = text.SafeLine(cell, 1024)
			widths[i] = max(widths[i], utf8.RuneCountInString(row.cells[i]))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row.cells {
			padding := strings.Repeat(" ", widths[i]-utf8.RuneCountInString(cell)+2)
			if colour && (row.style == bold || row.style != "" && i == 1) {
				cell = "\x1b[" + string(row.style) + "m" + cell + "\x1b[0m"
			}
			line.WriteString(cell + padding)
		}
		fmt.Fprintln(out, strings.TrimRight(line.String(), " "))
	}
}
