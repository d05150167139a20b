// Passes a request on only if Tollgate answers 204.
async function check(r) {
    const reply = await r.subrequest("/tollgate", {method: r.method}); // it inherits the body
    if (reply.status === 204) {
        r.internalRedirect("@server");
        return;
    }
    ["Content-Type", "Retry-After", "X-Tollgate-Reason"].forEach((name) => {
        if (reply.headersOut[name]) {
            r.headersOut[name] = reply.headersOut[name];
        }
    });
    // The model reads a denial only if it comes as a 200.
    r.return(reply.status === 499 ? 200 : reply.status, reply.responseText);
}

function token() {
    return process.env.TOLLGATE_TOKEN || "";
}

export default {check, token};
