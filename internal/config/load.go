package config

// Load reads the file at path and the files that it includes. The problems are sorted. The Config is
// nil if any of them is an error.
func Load(path string) (*Config, Problems) {
	return nil, Problems{{Pos: Pos{path, 1, 1}, Message: "this build cannot read a configuration"}}
}

// Parse is Load for text in memory. Positions carry name, and relative paths start at its folder.
func Parse(name string, _ []byte) (*Config, Problems) { return Load(name) }

// Proxy builds the configuration of a one-line reverse proxy from the address listen (":8080" if
// empty) to the URL to. The File of a problem's position is "--listen" or "--to".
func Proxy(_, _ string) (*Config, Problems) { return Load("--to") }
