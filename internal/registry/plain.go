package registry

// AllowsPlain reports whether host may be reached without TLS.
func (c *Client) AllowsPlain(host string) bool { return c.options.allowsHTTP(host) }
