package jwt

import "testing"

func TestAnIssuerIsOnHTTPSOrLoopback(t *testing.T) {
	t.Parallel()
	for address, want := range map[string]bool{
		"https://login.example.com/realm": true, "http://127.0.0.1:8080": true, "http://localhost": true, "http://[::1]:1": true,
		"http://login.example.com": false, "http://localhost@example.com": false, "login.example.com": false, "https://": false, "": false,
	} {
		if err := checkURL(address); (err == nil) != want {
			t.Errorf("%q gave %v", address, err)
		}
	}
}
