// Package datadir does all that candor does with a database's files. A hung volume may block any call, so none belongs on the
// supervisor's event loop. The only file that the package leaves in a data directory is the set-up marker file, candor-setup-unfinished.
//
//   - Before a start, it locks the directory against other containers, and refuses one that has lost its data: guard.go, lock.go.
//   - While the server runs, it watches for the loss of the directory: inspect.go, serverdir.go.
//   - While an entry point creates a new database (the set-up), it keeps the marker file there: setup.go, setup_mark.go.
//   - After a server has ended, it reads from the server's log and files why it ended: shutdown.go, serverlog.go, volume.go.
//
// Start reading at guard.go.
package datadir
