"""Usage: drive.py FOLDER URL TOKEN SECONDS [ENDING ARGS_JSON]..."""

import sys

folder, url, token, seconds, *calls = sys.argv[1:]
sys.path.insert(0, folder)
from tollgate import Call, Costs, Denied, NotRun, Tollgate

gate = Tollgate(url, token, float(seconds))

for ending, args_json in zip(calls[::2], calls[1::2]):

    def tool(costs: Costs) -> str:
        print("started")
        if ending == "unsent":
            raise NotRun(ending)
        if ending == "fails":
            raise RuntimeError(ending)
        if ending == "cheap":
            costs["spend"] = 1
        return ending

    try:
        print("returned", gate.guard(Call("alice", "buy", args_json), tool))
    except Exception as error:
        print("denied" if isinstance(error, Denied) else "raised", error)
