package console

import (
	"html/template"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tollgate/tollgate/internal/format/humanize"
	"github.com/tollgate/tollgate/internal/format/safetext"
)

// words are the templates' functions. Whatever an agent or a file can choose goes through text or json.
var words = template.FuncMap{
	"text":     safetext.Text,
	"json":     showJSON,
	"number":   number,
	"count":    func(n uint64) string { return number(float64(n)) },
	"wait":     humanize.Wait,
	"until":    until,
	"grantURL": grantURL,
	"level":    level,
	"lines":    func(text string) []string { return strings.Split(text, "\n") },
	"brief":    brief,
}

func grantURL(grant string) string { return "/console/grant?name=" + url.QueryEscape(grant) }

// until leaves out the seconds while there is time.
func until(t time.Time) string {
	left := max(time.Until(t), 0)
	if left > 2*time.Minute {
		left = left.Truncate(time.Minute)
	}
	return humanize.Wait(left)
}

// brief names the first few tools.
func brief(tools []string) string {
	const few = 4
	if len(tools) <= few+1 {
		return strings.Join(tools, ", ")
	}
	return strings.Join(tools[:few], ", ") + " and " + strconv.Itoa(len(tools)-few) + " more"
}

// number groups the digits by thousands.
func number(n float64) string {
	whole, fraction, found := strings.Cut(strconv.FormatFloat(n, 'f', -1, 64), ".")
	for i := len(whole) - 3; i > 0; i -= 3 {
		whole = whole[:i] + "," + whole[i:]
	}
	if found {
		return whole + "." + fraction
	}
	return whole
}

// level is the class of a usage bar.
func level(used, limit float64) string {
	switch {
	case used >= limit:
		return "full"
	case used >= 0.8*limit:
		return "high"
	default:
		return "low"
	}
}

// showJSON indents, unless deep nesting would make the text far longer than the agent sent it.
func showJSON(text string) string {
	value := jsontext.Value(text)
	if value.Indent(jsontext.WithIndent("  ")) == nil && len(value) <= 2*len(text)+4096 {
		text = string(value)
	}
	return safetext.JSON(text)
}
