// Package sealed keeps an exported interface from being implemented outside this module, so that it
// can gain methods without breaking anyone.
package sealed

// Interface is embedded by an interface to seal it.
type Interface interface{ sealed() }

// Seal is embedded by the implementations.
type Seal struct{}

func (Seal) sealed() {}
