// Middleware that asks Tollgate before each tool call. It needs only what Node 20 has built in.

export interface Call {
  grant: string;
  tool: string;
  /** The arguments as the agent wrote them. Parsing them first would round big integers and hide repeated keys. */
  argsJson: string;
  server?: string;
  session?: string;
}

/** True costs, by the name of the counter. */
export type Costs = Record<string, number>;

/** The tool was not run. The message is written for the model. */
export class Denied extends Error {}

/** A tool throws this only if it certainly did nothing, as when its server refused the connection. */
export class NotRun extends Error {}

type Request = Partial<Call> & { requestId: string; costs?: Costs };
type Answer = { verdict?: string; message?: string } | null;

const unchecked = "The call could not be checked, so it was not run. Try again later.";

export class Tollgate {
  constructor(
    private readonly url = "http://127.0.0.1:7471",
    private readonly token = "",
    private readonly timeoutMs = 1000,
  ) {}

  /** Runs the tool if the call is allowed, and otherwise throws Denied. The tool may fill in its true costs. */
  async guard<T>(call: Call, tool: (costs: Costs) => Promise<T>): Promise<T> {
    // Never the agent's own id, which it could repeat to get free calls.
    const id = { grant: call.grant, requestId: crypto.randomUUID() };
    const answer = await this.post("Check", { ...call, ...id });
    if (answer?.verdict !== "VERDICT_ALLOW") {
      throw new Denied(answer?.message || unchecked);
    }

    const costs: Costs = {};
    let ran = true;
    try {
      return await tool(costs);
    } catch (error) {
      // Any other failure stays charged, or an agent could loop on errors for free.
      ran = !(error instanceof NotRun);
      throw error;
    } finally {
      await (ran ? this.post("Settle", { ...id, costs }) : this.post("Refund", id));
    }
  }

  /** Logs a failure and gives null, so that a lost Settle does not lose the tool's result. */
  private async post(method: "Check" | "Settle" | "Refund", request: Request): Promise<Answer> {
    try {
      const response = await fetch(`${this.url}/tollgate.v1.DecisionService/${method}`, {
        method: "POST",
        headers: { "Content-Type": "application/json", ...(this.token && { Authorization: `Bearer ${this.token}` }) },
        body: JSON.stringify(request),
        redirect: "error",
        signal: AbortSignal.timeout(this.timeoutMs),
      });
      const body = await response.text();
      if (response.status !== 200) {
        throw new Error(`status ${response.status}: ${JSON.stringify(body)}`);
      }
      return JSON.parse(body) as Answer;
    } catch (error) {
      console.error(`tollgate: ${method} failed:`, error);
      return null;
    }
  }
}
