"""Middleware that asks Tollgate before each tool call. It needs only Python's standard library."""

# pyright: strict

import json
import logging
import urllib.request
import uuid
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from http.client import HTTPException
from typing import Literal, TypeVar

T = TypeVar("T")
Costs = dict[str, float]  # true costs, by the name of the counter

_UNCHECKED = "The call could not be checked, so it was not run. Try again later."

# Unlike urlopen, this follows no redirect and takes no proxy from the environment.
_opener = urllib.request.OpenerDirector()
_opener.add_handler(urllib.request.HTTPHandler())
_opener.add_handler(urllib.request.HTTPSHandler())
_opener.add_handler(urllib.request.UnknownHandler())


@dataclass(frozen=True)
class Call:
    grant: str
    tool: str
    args_json: str  # as the agent wrote it, since parsing it first would hide repeated keys
    server: str = ""
    session: str = ""


class Denied(Exception):
    """The tool was not run. The message is written for the model."""


class NotRun(Exception):
    """A tool raises this only if it certainly did nothing, as when its server refused the connection."""


@dataclass(frozen=True)
class Tollgate:
    url: str = "http://127.0.0.1:7471"
    token: str = field(default="", repr=False)
    timeout: float = 1.0  # seconds, for connecting and for each read

    def guard(self, call: Call, tool: Callable[[Costs], T]) -> T:
        """Runs the tool if the call is allowed, and otherwise raises Denied. The tool may fill in its true costs.

        The call is settled when the tool returns, so the tool must not be async.
        """
        # Never the agent's own id, which it could repeat to get free calls.
        ids = {"grant": call.grant, "request_id": str(uuid.uuid4())}
        answer = self._post("Check", asdict(call) | ids)
        if answer.get("verdict") != "VERDICT_ALLOW":
            raise Denied(answer.get("message") or _UNCHECKED)

        costs: Costs = {}
        ran = True
        try:
            return tool(costs)
        except NotRun:
            # Any other failure stays charged, or an agent could loop on errors for free.
            ran = False
            raise
        finally:
            if ran:
                self._post("Settle", {**ids, "costs": costs})
            else:
                self._post("Refund", ids)

    def _post(self, method: Literal["Check", "Settle", "Refund"], body: Mapping[str, str | Costs]) -> dict[str, object]:
        """Logs a failure and returns nothing, so that a lost Settle does not lose the tool's result."""
        headers = {"Content-Type": "application/json"}
        if self.token:
            headers["Authorization"] = f"Bearer {self.token.strip()}"
        url = f"{self.url}/tollgate.v1.DecisionService/{method}"
        try:
            request = urllib.request.Request(url, json.dumps(body).encode(), headers)
            with _opener.open(request, timeout=self.timeout) as response:
                if response.status != 200:
                    raise HTTPException(f"status {response.status}: {response.read()!r}")
                return dict(json.load(response))
        except (OSError, HTTPException, ValueError, TypeError) as error:
            logging.getLogger(__name__).error("tollgate: %s failed: %s", method, error)
            return {}
