package webhook

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/tollgate/tollgate/counters"
	"github.com/tollgate/tollgate/internal/format/humanize"
	"github.com/tollgate/tollgate/internal/format/safetext"
)

const maxArgs = 1500

var (
	// markup is Slack's three entities, and the backtick that would end the code block.
	markup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", `\u0060`)
	// Other services that take Slack's format act on these even without brackets.
	mention = regexp.MustCompile(`(?i)@(all|channel|everyone|here)\b`)
)

// notice puts all of the agent's text in one code block.
func notice(a counters.Approval) []byte {
	args := safetext.JSON(a.Args)
	shown, caveat := safetext.Clip(args, maxArgs), ""
	if shown != args {
		caveat = "The arguments are cut short here. Read them whole with `tollgate approvals`.\n"
	}
	call := fmt.Sprintf("grant:  %s\nserver: %s\ntool:   %s\nargs:   %s", safetext.Text(a.Grant), safetext.Text(a.Server), safetext.Text(a.Tool), shown)
	text, _ := json.Marshal(struct { // it cannot fail
		Text        string `json:"text"`
		UnfurlLinks bool   `json:"unfurl_links"`
		UnfurlMedia bool   `json:"unfurl_media"`
	}{Text: fmt.Sprintf("A tool call awaits approval for %s.\n```\n%s\n```\n%sRun `tollgate approvals approve %s`, or `reject`.",
		humanize.Wait(a.Timeout), mention.ReplaceAllString(markup.Replace(call), `\u0040$1`), caveat, a.ID)})
	return text
}
