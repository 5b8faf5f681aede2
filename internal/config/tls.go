package config

// ListenerTLS is how a listener serves HTTPS.
type ListenerTLS struct {
	Pos Pos

	HTTP2 bool `key:"http2" default:"true" doc:"Offers HTTP/2 beside HTTP/1.1."`
}

// RedirectToHTTPS sends the clients of a plain listener to a secure one.
type RedirectToHTTPS struct {
	Pos Pos

	Status int `key:"status" default:"308" enum:"301|302|307|308" doc:"The status code."`
}
