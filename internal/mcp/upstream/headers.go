package upstream

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"github.com/tollgate/tollgate/internal/format/rawjson"
	"github.com/tollgate/tollgate/internal/mcp"
)

// From revision 2026-07-28, a request names its revision in _meta, and HTTP repeats parts of it in headers.

// VersionKey is where in _meta a request names its revision.
const VersionKey = "io.modelcontextprotocol/protocolVersion"

// headerParam is an argument that its tool's schema wants in a header.
type headerParam struct {
	header string
	path   []string
}

type property struct {
	Header     jsontext.Value            `json:"x-mcp-header"`
	Properties map[string]jsontext.Value `json:"properties"`
}

func headerParamsIn(schema jsontext.Value, path []string) (params []headerParam) {
	const maxDepth = 16
	var p property
	if json.Unmarshal(schema, &p) != nil || len(path) > maxDepth {
		return nil
	}
	if name := rawjson.Text(p.Header); httpguts.ValidHeaderFieldName(name) {
		params = append(params, headerParam{"Mcp-Param-" + name, path})
	}
	for name, nested := range p.Properties {
		params = append(params, headerParamsIn(nested, append(slices.Clip(path), name))...)
	}
	return params
}

// remember keeps what later requests' headers need from a response.
func (c *client) remember(method mcp.Method, response *mcp.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if method == mcp.Initialize {
		c.version = rawjson.Text(response.Result, "protocolVersion")
	} else if method == mcp.ListTools && c.version == "" {
		if c.headerParams == nil {
			c.headerParams = map[string][]headerParam{}
		}
		for tool := range rawjson.Elements(rawjson.Lookup(response.Result, "tools")) {
			c.headerParams[rawjson.Text(tool, "name")] = headerParamsIn(rawjson.Lookup(tool, "inputSchema"), nil)
		}
	}
}

// header returns the headers for a message or, with none, for a GET or DELETE.
func (c *client) header(m *mcp.Message) http.Header {
	c.mu.Lock()
	defer c.mu.Unlock()
	header := http.Header{"Accept": {"application/json, " + mcp.EventStream}}
	set := func(name, value string) {
		if value != "" {
			header.Set(name, headerText(value))
		}
	}
	if m == nil || m.Method != mcp.Initialize {
		set(mcp.SessionHeader, c.session)
		set(mcp.VersionHeader, c.version)
	}
	if m == nil {
		return header
	}
	set("Content-Type", "application/json")
	if version := rawjson.Text(m.Meta, VersionKey); version != "" {
		set(mcp.VersionHeader, version)
		set("Mcp-Method", string(m.Method))
		set("Mcp-Name", cmp.Or(m.Tool, rawjson.Text(m.Params, "name"), rawjson.Text(m.Params, "uri")))
		for _, param := range c.headerParams[m.Tool] {
			set(param.header, scalarText(rawjson.Lookup(m.Arguments, param.path...)))
		}
	}
	return header
}

func scalarText(value jsontext.Value) string {
	if number, err := strconv.ParseFloat(string(value), 64); err == nil {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	if kind := value.Kind(); kind == 't' || kind == 'f' {
		return string(value)
	}
	return rawjson.Text(value)
}

// headerText encodes what a header could not hold as it is.
func headerText(text string) string {
	const prefix, suffix = "=?base64?", "?="
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) || strings.TrimSpace(text) != text ||
		strings.HasPrefix(text, prefix) && strings.HasSuffix(text, suffix) {
		return prefix + base64.StdEncoding.EncodeToString([]byte(text)) + suffix
	}
	return text
}
