package config

// CacheStorage is the part of a Config that bounds the cache.
type CacheStorage struct{}

// Caching is the part of a route's settings that says which replies are kept.
type Caching struct{}
