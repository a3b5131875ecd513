"""A stdio MCP server. Its tool `list_issues` returns `count` records of about 2 KB, in the given `layout`."""

import json
import sys

COMPONENTS = ("Cart", "Billing", "Catalog", "Profile", "Shipping", "Returns", "Coupons", "Reviews", "Stock")
FAULTS = ("freezes", "shows old data", "fails to load", "drops input", "leaks memory", "is blank", "flickers")
LINK_NAMES = ("self", "notes", "votes", "watchers", "changes", "files", "tags", "commits", "builds", "feed")
IMAGE_DATA = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
PARAMETERS = {"count": {"type": "integer"}, "layout": {"type": "string"}, "team": {"type": "string"}}
TOOL = {
    "name": "list_issues",
    "description": "Lists the open issues.",
    "inputSchema": {"type": "object", "properties": PARAMETERS},
    "annotations": {"readOnlyHint": True},
}


def make_issues(count, team="web"):
    def make_issue(number):
        links = {
            f"{name}_url": f"https://tracker.test/api/v3/projects/storefront/issues/{number}/{name}"
            for name in LINK_NAMES
        }
        title = f"{COMPONENTS[number % 9]} {FAULTS[number % 7]} since release {number}"
        return {"team": team, "number": number, "title": title, **links, "reporter": {"name": "kim", **links}}

    return [make_issue(number) for number in range(1, count + 1)]


def list_issues(count, layout="document", team="web"):
    issues = make_issues(count, team)
    documents = issues if layout == "blocks" else [{"issues": issues}]
    content = [{"type": "text", "text": json.dumps(document)} for document in documents]
    if layout == "image":
        content.append({"type": "image", "mimeType": "image/png", "data": IMAGE_DATA})
    return {"content": content} | ({"structuredContent": documents[0]} if layout == "structured" else {})


def build_reply(method, params):
    if method == "initialize":
        server = {"capabilities": {"tools": {}}, "serverInfo": {"name": "tracker", "version": "1"}}
        return {"result": server | {"protocolVersion": params["protocolVersion"]}}
    if method == "tools/list":
        return {"result": {"tools": [TOOL]}}
    if method == "tools/call":
        return {"result": list_issues(**params["arguments"])}
    return {"error": {"code": -32601, "message": f"unknown method: {method}"}}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            reply = build_reply(request["method"], request.get("params"))
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
