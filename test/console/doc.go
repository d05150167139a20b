// Package console tests the console in headless Chromium, against real replicas.
package console
