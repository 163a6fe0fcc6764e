package database

// Setup is what candor knows of how images fill an empty data directory at their first boot.
type Setup struct {
	// Tools are the programs that create the data, and ToolOptions make the server's own binary do so.
	Tools, ToolOptions []string
	// ServerCreatesData says that there is no such tool: a plain server fills an empty directory.
	ServerCreatesData bool
	// Clients are the programs through which a script loads data.
	Clients []string
	// TemporaryArgs are the ends of arguments that, all together, mark the official image's temporary server.
	TemporaryArgs []string
	// CopyFiles are in a directory that was cloned or restored. Any mark in it has been copied along.
	CopyFiles []string
	// MemberFiles are in the directory of a member whose cluster fills it again if it is emptied.
	MemberFiles []string
	// RefusesEmptied says that nobody empties this database's directory in the normal course of things, unless it is such a copy or member.
	RefusesEmptied bool
}
