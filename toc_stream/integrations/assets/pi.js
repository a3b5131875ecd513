// pi appends a truncation note, with the path of the saved output, and then a status line.
const STATUS_LINE = /\n\nCommand (?:exited with code (\d+)|timed out after .*|aborted|terminated without an exit code)$/
const TRUNCATION_NOTE = /\n\n\[Showing .*(?:Full output: (.*[/\\]pi-\w+-\w+\.log)|Could not save the full output: .*)\]$/
// Of an MCP result of over 20,480 bytes it keeps the head and the tail, in the first block.
const MCP_EXCERPT = /^Warning: truncated output .*\nTotal output lines: \d+\n\n([^]*?)…\d+ chars truncated…([^]*)\n\n\[Full output: .*\]$/
const MCP_ANSWER_BYTES = 20_000

export default function (pi) {
  pi.on("tool_result", async (event, { cwd, sessionManager }) => {
    // A nested call's result goes to a script, not to the model.
    if (event.parentToolCallId) return
    if (event.toolName.startsWith("mcp__")) return compressMcpResult(event)
    if (!["bash", "powershell"].includes(event.toolName)) return
    if (event.content.length !== 1 || event.content[0].type !== "text") return
    const text = event.content[0].text
    const status = event.isError ? splitTrailer(text, STATUS_LINE) : { body: text, trailer: "" }
    const note = splitTrailer(status.body, TRUNCATION_NOTE)
    // If another extension rewrote the text, perhaps to redact it, the saved output would undo that.
    const path = status.body.startsWith(event.details?.truncation?.content ?? "") ? note.match?.[1] : undefined
    const digest = await requestDigest("pi", {
      tool: event.toolName,
      settings: {
        command: event.input.command,
        exit_code: event.isError ? Number(status.match?.[1]) : 0,
        conversation: sessionManager.getSessionId(),
        folder: cwd,
      },
      parts: [path ? { path } : { text: note.body }],
      shown_bytes: Buffer.byteLength(status.body),
    })
    if (!digest) return
    const trailer = (path ? "" : note.trailer) + status.trailer
    const content = [{ type: "text", text: appendTrailer(digest, trailer) }]
    return { content, structuredContent: event.structuredContent }
  })
}

async function compressMcpResult({ toolName, content: [first, ...otherBlocks], details, structuredContent }) {
  const [, head, tail] = MCP_EXCERPT.exec(first?.text ?? "") ?? []
  const blocks = structuredContent?.content ?? []
  const text = blocks.flatMap((block) => block.text ?? block.resource?.text ?? []).join("\n")
  // If another extension rewrote the text, perhaps to redact it, the saved output would undo that.
  if (!(details?.fullOutputPath && head && text.startsWith(head) && text.endsWith(tail))) return
  const digest = await requestDigest("pi", {
    tool: toolName,
    settings: { answer_bytes: MCP_ANSWER_BYTES },
    parts: [{ path: details.fullOutputPath }],
    shown_bytes: Buffer.byteLength(first.text),
  })
  if (digest) return { content: [{ type: "text", text: digest }, ...otherBlocks], structuredContent }
}
