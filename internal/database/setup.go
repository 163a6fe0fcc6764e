package database

// Setup is what candor knows of how images fill an empty data directory at their first boot.
type Setup struct {
	// Marker is the entry of the data directory whose presence makes an entry point skip its set-up.
	Marker string
	// Tools are the programs that create the data, and ToolOptions make the server's own binary do so.
	Tools, ToolOptions []string
	// ServerCreatesData says that there is no such tool: a plain server fills an empty directory.
	ServerCreatesData bool
	// Clients are the programs through which a script loads data.
	Clients []string
	// Managers set up a directory by themselves, and know how to stop halfway.
	Managers []string
	// TemporaryArgs are the ends of arguments that, all together, mark the official image's temporary server.
	TemporaryArgs []string
	// Unfinished says, as a clause, what shows that a filled directory's set-up did not finish, or returns "".
	// read gives the start of a file in the directory, and args is the program's command line.
	Unfinished func(read func(name string) (content string, exists bool), args []string) string
}
