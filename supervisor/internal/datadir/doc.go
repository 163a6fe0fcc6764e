// Package datadir does all that candor does with a database's files. Any call may hang with the volume, so none belongs on the loop.
// The only file that the package leaves in a data directory is the mark of an unfinished set-up.
//
//   - Before a start, it locks the directory against other containers, and refuses one that has lost its data: guard.go, lock.go.
//   - While the server runs, it watches for the loss of the directory: inspect.go, serverdir.go.
//   - During a first boot, it follows the set-up and marks it as unfinished: setup.go, setup_mark.go.
//   - After an ending, it reads what the files say about it: shutdown.go, serverlog.go, volume.go.
//
// Start reading at guard.go.
package datadir
