package config

import "time"

// CacheStorage is the part of a Config that bounds the cache.
type CacheStorage struct {
	CacheSize Size `key:"cacheSize" default:"256MiB" range:"64KiB.." doc:"The memory for the replies that all routes with cache have stored."`
}

// Caching is the part of a route's settings that says which replies are kept.
type Caching struct {
	// Cache is nil when it is off.
	Cache *Cache `key:"cache" none:"ok" doc:"Stores replies, and answers from them as HTTP's caching rules allow. {} turns it on."`
}

// Cache says what to do where a reply's own fields are silent. A time of 0 is none.
type Cache struct {
	DefaultTTL           time.Duration `key:"defaultTTL" default:"none" none:"ok" doc:"How long a reply is fresh if it does not say so itself."`
	StaleIfError         time.Duration `key:"staleIfError" default:"none" none:"ok" doc:"How long a stale reply may stand in for a failure, if it does not say so itself."`
	StaleIfUnreachable   time.Duration `key:"staleIfUnreachable" default:"1m" none:"ok" doc:"How long a stale reply may stand in for an upstream that cannot be reached, if neither it nor staleIfError gives a time."`
	StaleWhileRevalidate time.Duration `key:"staleWhileRevalidate" default:"none" none:"ok" doc:"How long a stale reply may be served while it is renewed, if it does not say so itself."`
	MaxObject            Size          `key:"maxObject" default:"8MiB" range:"1B..64MiB" doc:"The largest body that is stored."`
	Coalesce             time.Duration `key:"coalesce" default:"30s" none:"ok" doc:"How long a request waits for another's call for the same reply, before it makes its own. none never waits."`
}
