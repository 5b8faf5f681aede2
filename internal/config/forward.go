package config

import "time"

// Forward asks a service about each request.
type Forward struct {
	Pos Pos

	Backend     *Backend      `key:"backend" required:"yes" ref:"yes" short:"yes" doc:"The service: a name from backends, or a URL."`
	Path        Text          `key:"path" check:"location" doc:"The path to ask, after that of the backend's URL. It may hold placeholders."`
	SendHeaders []string      `key:"sendHeaders" nonempty:"yes" check:"editable" doc:"The only fields of the client's that the service gets. By default it gets them all."`
	CopyHeaders []string      `key:"copyHeaders" check:"editable" doc:"Fields of the service's 2xx reply that go to the upstream. A client's own are removed."`
	Timeout     time.Duration `key:"timeout" default:"5s" range:"1ms.." doc:"Time for the service's whole reply. After it the client gets 503."`
}
