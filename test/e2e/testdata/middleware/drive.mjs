// Usage: drive.mjs MIDDLEWARE URL TOKEN SECONDS [ENDING ARGS_JSON]...
const [middleware, url, token, seconds, ...calls] = process.argv.slice(2);
const { Denied, NotRun, Tollgate } = await import(middleware);
const gate = new Tollgate(url, token, 1000 * seconds);

while (calls.length > 0) {
  const [ending, argsJson] = calls.splice(0, 2);
  const tool = async (costs) => {
    console.log("started");
    if (ending === "unsent") throw new NotRun(ending);
    if (ending === "fails") throw new Error(ending);
    if (ending === "cheap") costs.spend = 1;
    return ending;
  };
  try {
    console.log("returned", await gate.guard({ grant: "alice", tool: "buy", argsJson }, tool));
  } catch (error) {
    console.log(error instanceof Denied ? "denied" : "raised", error.message);
  }
}
