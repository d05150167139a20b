// Starts the server that an .mcp.json names, lists its tools, makes some calls on that one connection
// and prints what came back:  node client.mjs MCP_JSON CALLS_JSON
import {readFileSync} from "node:fs";
import {Client} from "@modelcontextprotocol/sdk/client/index.js";
import {StdioClientTransport} from "@modelcontextprotocol/sdk/client/stdio.js";

const [config, calls] = process.argv.slice(2);
const [server] = Object.values(JSON.parse(readFileSync(config, "utf8")).mcpServers);
const client = new Client({name: "interop", version: "1"});
await client.connect(new StdioClientTransport({...server, env: process.env}));

const tools = (await client.listTools()).tools.map((tool) => tool.name);
const results = [];
for (const call of JSON.parse(calls)) {
    const {isError = false, content} = await client.callTool(call);
    results.push({isError, text: content[0].text});
}
await client.close();
console.log(JSON.stringify({tools, results}));
