package database

// OLD PACKAGE COMMENT, to be folded in:
// Package cause finds why a server failed in its last output, and words that
// for the person on call. It does no I/O.
//
// A [Tail] keeps the end of the output as it passes, and nothing is matched
// until there is a failure to explain. [Signs.Read] then picks the line that
// names the cause, and [Quoter.Quote] makes it fit to be shown.
//
// Clients can make a server print anything, and servers survive most of their
// errors. So every rule here prefers no cause to a wrong one.
