package conn

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// parseURL keeps passwords out of errors. The parsers quote pieces of their input, so the error is
// taken from parsing the masked URL, and only if that is regular enough to hide nothing else.
func parseURL(rawURL string) (*Target, error) {
	if t, err := parseAnyForm(rawURL); err == nil && checkSyntax(rawURL) == nil {
		return t, nil
	}
	if masked := Mask(rawURL); regularURL.MatchString(masked) {
		_, err := parseAnyForm(masked)
		return nil, fmt.Errorf("bad Redis URL %s: %s", masked, strings.TrimPrefix(cmp.Or(err, errNotEncoded).Error(), "redis: "))
	}
	return nil, fmt.Errorf("bad Redis URL: the forms are redis://HOST:PORT/DB, rediss://HOST:PORT/DB and unix://PATH; %w", errNotEncoded)
}

var (
	regularURL    = regexp.MustCompile(`^\w+://(([\w.-]*:)?xxxxx@)?[\w.-]*(:\d+)?(/[\w./-]*)?([?&]\w+=[\w.:-]*)*$`)
	errNotEncoded = errors.New(`special characters in the password, and any "@" after the host, must be percent-encoded`)
)

// checkSyntax refuses what go-redis would misread in silence: a query that does not parse, and an
// "@" past the host, which means that a password with "/" or "#" was cut in two.
func checkSyntax(rawURL string) error {
	u, err := url.Parse(rawURL)
	if err != nil {
		return err
	}
	if strings.Contains(u.Fragment, "@") || (u.Host != "" || u.User != nil) && strings.Contains(u.EscapedPath(), "@") {
		return errNotEncoded
	}
	_, err = url.ParseQuery(u.RawQuery)
	return err
}

var (
	passwordParameter = regexp.MustCompile(`(?i)[?&;][^=&]*pass[^=&]*=[^&]*`)
	userInfo          = regexp.MustCompile(`(?s)^([a-zA-Z]+://)?([^:/@]*:)?.*@`)
)

// Mask hides a URL's passwords. It works on the text, because a malformed URL must be masked too.
func Mask(rawURL string) string {
	masked := passwordParameter.ReplaceAllStringFunc(rawURL, func(parameter string) string {
		name, value, _ := strings.Cut(parameter, "=")
		if strings.Contains(value, "@") {
			return name + "=@xxxxx" // this may be the end of the user's password, so mask both readings
		}
		return name + "=xxxxx"
	})
	return userInfo.ReplaceAllString(masked, "${1}${2}xxxxx@")
}
