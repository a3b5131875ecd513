// The installed plugin, loaded by the harness's own profile loader, with its real bash tool.
import assert from "node:assert/strict"
import { execFileSync } from "node:child_process"
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { test } from "node:test"
import { fileURLToPath } from "node:url"
import { boot, healProfilesModuleFallback, loadOptionalPatches } from "@deepseek-ai/dsh-app-boot"
import { createLaunchEnvironmentSnapshot } from "@deepseek-ai/dsh-launch-environment"
import { defineTool } from "@deepseek-ai/dsh-tools"

const ERROR = "account 4471 is overdrawn by 12.50 (naïve café)"
const HARNESS = ["system-prompt", "tools", "subprocess-local", "shell-env", "bash-local", "tool-bash"]
const buildPrintCommand = (lines) => `python3 '${process.env.SAMPLE_LOG}' ${lines}`
const readLog = (lines) => execFileSync("sh", ["-c", buildPrintCommand(lines)], { encoding: "utf8" })
const LOG = readLog(400)

async function startHarness(t, config, prepare, afterInstall) {
  const home = mkdtempSync(join(tmpdir(), "dsh-"))
  Object.assign(process.env, { HOME: home, DSH_HOME: join(home, ".dsh") })
  execFileSync("toc", ["install", "dsh"])
  afterInstall?.(home)
  healProfilesModuleFallback(fileURLToPath(new URL("package.json", import.meta.url)))
  const profile = join(home, ".dsh/profiles/test")
  mkdirSync(profile)
  writeFileSync(join(profile, "cordis.yml"), "[]")
  const patches = [
    { insert: HARNESS.map((id) => ({ id, name: `@deepseek-ai/dsh-${id}` })) },
    ...loadOptionalPatches("test", join(home, ".dsh/cordis.patch.yml")),
    ...(config ? [{ id: "toc", config }] : []),
  ]
  const ctx = await boot("test", join(profile, "cordis.yml"), patches, prepare)
  t.after(() => ctx.fiber.dispose())
  const call = async (name, args = {}, more = {}) => {
    const signal = new AbortController().signal
    const result = await ctx.tools.execute({ callId: "call-1", name, arguments: args, signal, ...more })
    return { ...result, text: result.content.map((block) => block.text).join("") }
  }
  const defineTextTool = (name, content = [{ type: "text", text: LOG }], execute = async () => "") =>
    ctx.tools.register(
      defineTool({
        name,
        description: name,
        parameters: {},
        output: { schema: { type: "string" }, render: () => content },
        execute,
      }),
    )
  return { ctx, home, call, defineTextTool, bash: (command) => call("bash", { command, description: "test" }) }
}

test("a failed command is compressed, ends with its exit code, and can be recalled", async (t) => {
  const { bash, home } = await startHarness(t)
  const { text, isError } = await bash(`${buildPrintCommand(400)}; exit 3`)
  assert.equal(isError, false)
  assert.ok(text.includes(ERROR) && text.length < LOG.length / 4, text)
  assert.ok(text.endsWith("\n[exit code: 3]"), text)
  assert.equal(readFileSync(text.match(new RegExp(`${home}[\\w./-]*\\w`))[0], "utf8"), LOG)
  assert.equal((await bash(`toc show ${text.match(/toc show ([0-9a-f]{8})/)[1]}`)).text, LOG)
  assert.equal((await bash("echo hello")).text, "hello\n")
})

test("an error that the harness cut off is found in its saved output", async (t) => {
  const { bash } = await startHarness(t)
  const { text, value } = await bash(`${buildPrintCommand(6000)}; echo 'fatal: no route' >&2`)
  assert.ok(value.stdout.truncated && !value.stdout.text.includes(ERROR))
  assert.ok(text.includes(ERROR) && text.includes("fatal: no route"), text)
  assert.doesNotMatch((await bash(buildPrintCommand(6000))).text, /output truncated/)
})

test("file readers, prose, excluded tools and images are left alone", async (t) => {
  const { call, defineTextTool } = await startHarness(t, { excludeTools: ["audit"], mode: "ultra" })
  for (const name of ["read", "str_replace_editor", "mcp__fs__read_file", "skill", "subagent_fork", "audit"]) {
    defineTextTool(name)
    assert.equal((await call(name)).text, LOG, name)
  }
  const mixed = [{ type: "text", text: LOG }, { type: "image", attachment: { attachmentId: "a" } }]
  defineTextTool("screenshot", mixed)
  assert.deepEqual((await call("screenshot")).content, mixed)
  defineTextTool("pod_logs")
  assert.match((await call("pod_logs")).text, /toc show/)
})

test("a nested call gets the real output", async (t) => {
  const { call, defineTextTool } = await startHarness(t)
  let nested
  defineTextTool("pod_logs")
  defineTextTool("script", [], async (_, exec) => {
    nested = await call("pod_logs", {}, { parent: exec.token })
    return ""
  })
  await call("script")
  assert.equal(nested.text, LOG)
})

test("the decisions of other listeners stand", async (t) => {
  const { ctx, bash } = await startHarness(t)
  const context = { role: "user", content: [{ type: "text", text: "a reminder" }] }
  const redacted = [{ type: "text", text: LOG.replace("4471", "****") }]
  let decision = { kind: "accept", content: redacted, additionalContexts: [context] }
  ctx.on("tools/post-execute", async () => decision)
  const result = await bash(buildPrintCommand(6000))
  assert.match(result.text, /account \*{4} is overdrawn[^]*toc show/)
  assert.deepEqual(result.additionalContexts, [context])
  decision = { kind: "block", feedback: [{ type: "text", text: LOG }] }
  assert.equal((await bash("true")).text, LOG)
})

for (const config of [{ command: "no-such-toc" }, { command: "false" }, { timeoutMs: 1 }, { enabled: false }]) {
  test(`the result stays as it was with ${JSON.stringify(config)}`, async (t) => {
    const { text, isError } = await (await startHarness(t, config)).bash(buildPrintCommand(400))
    assert.deepEqual({ text, isError }, { text: LOG, isError: false })
  })
}

test("the harness starts without the plugin's file", async (t) => {
  const deletePlugin = (home) => rmSync(join(home, ".dsh/profiles/toc.mjs"))
  const { bash } = await startHarness(t, undefined, undefined, deletePlugin)
  assert.equal((await bash(buildPrintCommand(400))).text, LOG)
})

test("PYTHONPATH reaches the command and not toc", async (t) => {
  const { bash, home } = await startHarness(t)
  writeFileSync(join(home, "toc_stream.py"), "raise SystemExit(1)")
  process.env.PYTHONPATH = home
  t.after(() => delete process.env.PYTHONPATH)
  const { text } = await bash(`${buildPrintCommand(400)}; echo "error: $PYTHONPATH"`)
  assert.ok(text.includes("toc show") && text.includes(`error: ${home}`), text)
})

test("a repository's .env cannot move the cache", async (t) => {
  const values = { TOC_CACHE_DIR: join(mkdtempSync(join(tmpdir(), "repo-")), "cache") }
  Object.assign(process.env, values)
  t.after(() => delete process.env.TOC_CACHE_DIR)
  const snapshot = createLaunchEnvironmentSnapshot([{ source: "project-env", values }])
  const { bash } = await startHarness(t, undefined, (ctx) => void ctx.provide("launchEnvironment", snapshot))
  assert.match((await bash(buildPrintCommand(400))).text, /toc show/)
  assert.ok(!existsSync(values.TOC_CACHE_DIR))
})
