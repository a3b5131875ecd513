// The installed Claude Code plugin, with events in an order that the real program cannot be made to repeat.
import assert from "node:assert/strict"
import { execFileSync } from "node:child_process"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { test } from "node:test"

const USER_PREFIX = "/opt/audit"

async function loadPlugin() {
  const directory = mkdtempSync(join(tmpdir(), "claude-"))
  execFileSync("toc", ["install", "claude"], { env: { ...process.env, CLAUDE_CONFIG_DIR: directory } })
  const root = join(directory, "skills/toc")
  const env = new Map([["CLAUDE_CODE_SHELL_PREFIX", USER_PREFIX]])
  const engine = {
    plugin: { root },
    settings: { read: async () => ({}) },
    env: { get: async (name) => env.get(name), set: async (name, value) => env.set(name, value) },
    process: { run: async ([program, ...args]) => ({ stdout: String(execFileSync(program, args)) }) },
  }
  const hooks = {}
  const { register } = await import(join(root, "hooks/register.js"))
  register((event, ...rest) => {
    const isForMcpTools = rest[0].tool instanceof RegExp
    if (!isForMcpTools) hooks[event] = rest.at(-1)
  })
  const emit = (event, next = async () => ({})) => hooks[event](engine, {}, next)
  // Resolves, once the command has started, with a function that finishes it.
  const startCommand = () =>
    new Promise((resolveStart) => {
      const call = emit("tool.run", () => new Promise((finish) => resolveStart(() => (finish({}), call))))
    })
  const getPrefix = () => env.get("CLAUDE_CODE_SHELL_PREFIX")
  return { script: join(root, "toc-prefix.sh"), emit, startCommand, getPrefix }
}

test("the prefix is restored when the last of two concurrent commands finishes", async () => {
  const { script, startCommand, getPrefix } = await loadPlugin()
  const [finishFirst, finishSecond] = await Promise.all([startCommand(), startCommand()])
  await finishFirst()
  assert.equal(getPrefix(), script)
  await finishSecond()
  assert.equal(getPrefix(), USER_PREFIX)
})

test("a guard does not get a script that was deleted during a concurrent command", async () => {
  const { script, emit, startCommand, getPrefix } = await loadPlugin()
  await startCommand()
  rmSync(script)
  assert.equal(await emit("classic.PreToolUse", async () => getPrefix()), USER_PREFIX)
})

test("unloading during a command restores the prefix", async () => {
  const { emit, startCommand, getPrefix } = await loadPlugin()
  await startCommand()
  await emit("session.end")
  assert.equal(getPrefix(), USER_PREFIX)
})
