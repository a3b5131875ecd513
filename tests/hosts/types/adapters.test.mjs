// The installed Claude Code and OpenCode adapters, run and checked against their makers' published types.
import assert from "node:assert/strict"
import { execFileSync, execSync, spawnSync } from "node:child_process"
import { readFileSync, writeFileSync } from "node:fs"
import { resolve } from "node:path"
import { before, test } from "node:test"

const ERROR = "account 4471 is overdrawn by 12.50 (naïve café)"
const LOG = execFileSync("python3", [process.env.SAMPLE_LOG, "400"], { encoding: "utf8" })
const PLUGIN = "./.opencode/plugins/toc.js"

before(() => {
  execFileSync("toc", ["install", "opencode", "--project"])
  execFileSync("toc", ["install", "claude"])
  writeFileSync("saved.log", LOG)
})

async function runAfterHook(tool, output, metadata) {
  const hooks = await (await import(PLUGIN)).TocPlugin({})
  const result = { title: "make", output, metadata }
  await hooks["tool.execute.after"]({ tool, sessionID: "s", callID: "c", args: { command: "./job" } }, result)
  return result.output
}

test("the settings, the hook's request and reply, and the OpenCode plugin have the published types", () => {
  const settings = JSON.parse(readFileSync(`${process.env.HOME}/.claude/settings.json`, "utf8"))
  const saved = { persistedOutputPath: resolve("saved.log"), persistedOutputSize: LOG.length }
  const event = {
    session_id: "s",
    transcript_path: "t.jsonl",
    cwd: ".",
    hook_event_name: "PostToolUse",
    tool_name: "Bash",
    tool_use_id: "u",
    tool_input: { command: "./job" },
    tool_response: { stdout: LOG.slice(0, 999), stderr: "", interrupted: false, isImage: false, ...saved },
  }
  const reply = JSON.parse(execSync("toc hook claude", { input: JSON.stringify(event) }))
  const updated = reply.hookSpecificOutput.updatedToolOutput
  assert.ok(updated.stdout.includes(ERROR))
  const typed = { Settings: settings, PostToolUseHookInput: event, SyncHookJSONOutput: reply }
  const formatTypeAssertion = (type, value) => `;(${JSON.stringify(value)}) satisfies ${type}`
  const source = [
    `import type { ${Object.keys(typed)} } from "@anthropic-ai/claude-agent-sdk"`,
    'import type { BashInput, BashOutput } from "@anthropic-ai/claude-agent-sdk/sdk-tools"',
    `import { TocPlugin } from "${PLUGIN}"`,
    ...Object.entries(typed).map(([type, value]) => formatTypeAssertion(type, value)),
    formatTypeAssertion("BashInput", event.tool_input),
    formatTypeAssertion("BashOutput", event.tool_response),
    formatTypeAssertion("BashOutput", updated),
    // A type that failed to load would accept anything.
    ...[...Object.keys(typed), "BashOutput"].map((type) => `// @ts-expect-error\n${formatTypeAssertion(type, 1)}`),
    `// @ts-expect-error\n${formatTypeAssertion("typeof TocPlugin", 1)}`,
  ]
  writeFileSync("claude.ts", source.join("\n"))
  const flags = "--noEmit --strict --allowJs --checkJs --skipLibCheck --module nodenext --lib es2023 --types node"
  const tsc = spawnSync("node_modules/.bin/tsc", [...flags.split(" "), "claude.ts"], { encoding: "utf8" })
  assert.equal(tsc.status, 0, tsc.stdout)
})

test("OpenCode: bash output is compressed, and the host's note stays last", async () => {
  const note = "\n\n<shell_metadata>\nUser aborted the command\n</shell_metadata>"
  const output = await runAfterHook("bash", LOG + note, { exit: null, truncated: false })
  assert.ok(output.includes(ERROR) && output.length < LOG.length / 4 && output.endsWith(note), output)
})

test("OpenCode: truncated output is compressed from the saved file", async () => {
  const output = await runAfterHook("bash", LOG.slice(-999), { exit: 1, truncated: true, outputPath: "saved.log" })
  assert.ok(output.includes(ERROR), output)
})

test("OpenCode: the saved file does not undo another plugin's redaction", async () => {
  const redacted = LOG.slice(-999).replace(/\d/, "*")
  assert.equal(await runAfterHook("bash", redacted, { exit: 1, truncated: true, outputPath: "saved.log" }), redacted)
})

test("OpenCode: other tools, short output and failures of toc change nothing", async (t) => {
  assert.equal(await runAfterHook("read", LOG, {}), LOG)
  assert.equal(await runAfterHook("bash", "hello\n", { exit: 0 }), "hello\n")
  assert.equal(await runAfterHook("bash", LOG, { truncated: true, outputPath: "gone.log" }), LOG)
  const path = process.env.PATH
  t.after(() => (process.env.PATH = path))
  process.env.PATH = resolve("empty")
  assert.equal(await runAfterHook("bash", LOG, { exit: 0 }), LOG)
})
