import { resolve } from "node:path"

// The metadata that OpenCode appends after a timeout or an abort.
const TRAILER = /\n\n<(shell|bash)_metadata>\n[^<]*<\/\1_metadata>$/
// The note before the tail of a truncated output.
const TRUNCATION_NOTE = /^\.\.\.output truncated\.\.\.\n\nFull output saved to: .*\n\n/
// OpenCode truncates an MCP result that exceeds either limit, after the plugins have run.
const MAX_BYTES = 51_200
const MAX_LINES = 2_000

/** @type {import("@opencode-ai/plugin").Plugin} */
export const TocPlugin = async ({ directory }) => ({
  "tool.execute.after": async ({ tool, args, sessionID }, result) => {
    if (result && "content" in result && Array.isArray(result.content)) return compressMcpContent(tool, result.content)
    if (tool !== "bash" || typeof result?.output !== "string") return
    const { body, trailer } = splitTrailer(result.output, TRAILER)
    const { exit, truncated, outputPath } = result.metadata ?? {}
    const digest = await requestDigest("opencode", {
      tool,
      settings: {
        command: args?.command,
        exit_code: exit,
        conversation: sessionID,
        folder: resolve(directory ?? "", args?.workdir ?? ""),
      },
      parts: [truncated && outputPath ? { path: outputPath } : { text: body }],
      shown_tail: truncated && outputPath ? body.replace(TRUNCATION_NOTE, "") : undefined,
      shown_bytes: Buffer.byteLength(body),
    })
    if (digest) result.output = digest + trailer
  },
})

/**
 * Replaces the text blocks in `blocks` with one digest, if OpenCode would truncate their text.
 * @param {string} tool
 * @param {{type: string, text?: string}[]} blocks
 */
async function compressMcpContent(tool, blocks) {
  const texts = blocks.filter((block) => block.type === "text").map((block) => block.text)
  const lines = texts.join("\n\n").split("\n")
  let totalBytes = -1
  const shownLines = lines.slice(0, MAX_LINES).filter((line) => (totalBytes += Buffer.byteLength(line) + 1) <= MAX_BYTES)
  if (shownLines.length === lines.length) return
  const digest = await requestDigest("opencode", {
    tool,
    settings: lines.length > MAX_LINES ? { max_lines: MAX_LINES - 1 } : {},
    parts: [{ text: texts.join("\n") }],
    shown_bytes: Buffer.byteLength(shownLines.join("\n")),
  })
  const otherBlocks = blocks.filter((block) => block.type !== "text")
  if (digest) blocks.splice(0, blocks.length, { type: "text", text: digest }, ...otherBlocks)
}
