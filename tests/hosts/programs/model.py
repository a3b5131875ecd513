"""A model server whose replies come from the test, in the four wire formats that the hosts use."""

import json
import queue
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Call:
    id: str
    tool: str
    arguments: dict


class Anthropic:
    @staticmethod
    def get_last_result(request):
        contents = [message["content"] for message in request["messages"]]
        blocks = [block for content in contents if isinstance(content, list) for block in content]
        return _get_last_text(block["content"] for block in blocks if block["type"] == "tool_result")

    @staticmethod
    def generate_events(call):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Finished."}
        if call:
            block = {"type": "tool_use", "id": call.id, "name": call.tool, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
        usage = {"input_tokens": 10, "output_tokens": 10}
        message = {"id": f"msg_{call and call.id}", "role": "assistant", "content": [], "usage": usage}
        yield {"type": "message_start", "message": {"type": "message", "model": "scripted", **message}}
        yield {"type": "content_block_start", "index": 0, "content_block": block}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
        yield {"type": "content_block_stop", "index": 0}
        reason = "tool_use" if call else "end_turn"
        yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
        yield {"type": "message_stop"}


class Responses:
    @staticmethod
    def get_last_result(request):
        return _get_last_text(
            item["output"] for item in request["input"] if item.get("type") == "function_call_output"
        )

    @staticmethod
    def generate_events(call):
        item = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": "Finished."}],
        }
        if call:
            item = {"type": "function_call", "call_id": call.id, **_encode_function(call)}
        yield {"type": "response.output_item.done", "item": item}
        yield {"type": "response.completed", "response": {"id": "response"}}


class ChatCompletions:
    @staticmethod
    def get_last_result(request):
        return _get_last_text(
            message["content"] for message in request["messages"] if message["role"] == "tool"
        )

    @staticmethod
    def generate_events(call):
        delta = {"content": "Finished."}
        if call:
            delta = {
                "tool_calls": [
                    {"index": 0, "id": call.id, "type": "function", "function": _encode_function(call)}
                ]
            }
        chunk = {"id": "chat", "object": "chat.completion.chunk", "created": 0, "model": "scripted"}
        yield chunk | {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]}
        yield chunk | {
            "choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}]
        }


class Gemini:
    @staticmethod
    def get_last_result(request):
        parts = [part for content in request["contents"] for part in content["parts"]]
        responses = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
        return _get_last_text(response.get("output", response.get("error")) for response in responses)

    @staticmethod
    def generate_events(call):
        part = (
            {"functionCall": {"name": call.tool, "args": call.arguments}} if call else {"text": "Finished."}
        )
        yield {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}


FORMATS = {
    "/messages": Anthropic,
    "/responses": Responses,
    "/chat/completions": ChatCompletions,
    ":streamGenerateContent": Gemini,
}


class Model(ThreadingHTTPServer):
    """Each turn of the agent arrives in `turns`, and blocks until `replies` has a Call, or None to finish.

    A turn is the request and the newest tool result in it. A request without tools, such as one for the
    conversation's title, is answered at once.
    """

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.turns = queue.Queue()
        self.replies = queue.Queue()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        wire_format = next(
            (wire_format for suffix, wire_format in FORMATS.items() if path.endswith(suffix)), None
        )
        if wire_format is None:
            self.send_error(404)
            return
        call = None
        if any(tool != {"functionDeclarations": []} for tool in request.get("tools") or ()):
            self.server.turns.put((request, wire_format.get_last_result(request)))
            call = self.server.replies.get()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in wire_format.generate_events(call):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        if wire_format is ChatCompletions:
            self.wfile.write(b"data: [DONE]\n\n")

    def log_message(self, *_):
        pass


def _encode_function(call):
    return {"name": call.tool, "arguments": json.dumps(call.arguments)}


def _get_last_text(results):
    result = [None, *results][-1]
    return "\n".join(part.get("text", "") for part in result) if isinstance(result, list) else result
