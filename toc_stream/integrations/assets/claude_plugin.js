// Written by `toc install`, which replaces this file. Settings belong in toc's config file.
//
// Claude Code also starts hooks and MCP servers through CLAUDE_CODE_SHELL_PREFIX, and a hook whose prefix is
// missing blocks nothing. So the variable names toc's script only while a Bash call runs, and only after the
// script has passed a probe. __TOC_USER_PREFIX holds the variable's previous value meanwhile.

const TOC_SCRIPT = /\/toc-prefix(-\w+)?\.sh$/
const PROBE_TIMEOUT_MS = 5_000
const HOOK_TIMEOUT_MS = 60_000
const MCP_TOOLS = { tool: /^mcp__/ }

let activeCallCount = 0
let lastUpdate = Promise.resolve()
let probedFingerprint
let sandboxProbe

export function register(on) {
  on("tool.run", { tool: "Bash" }, async ($, event, next) => {
    activeCallCount += 1
    try {
      await queuePrefixUpdate($)
      const response = await next(event)
      // The marker tells toc to keep the output of a command that continues in the background.
      const path = response.result?.backgroundOutputPath
      if (path) await $.fs.write(`${path}.background`, "").catch(() => {})
      return response
    } finally {
      activeCallCount -= 1
      await queuePrefixUpdate($)
    }
  })

  // Claude Code replaces a very large result with a notice before any PostToolUse hook runs. So the digest
  // is made here, where those hooks still get it. A script reads `result`, and the model `content`.
  on("tool.run", MCP_TOOLS, async ($, event, next) => {
    const response = await next(event)
    const isNotice = typeof response.result === "string" && response.result.startsWith("Error: result (")
    const content = isNotice && (await compressMcpResult($, event, response, response.result, true))
    return content ? { result: response.result, context: response.context, content } : response
  })

  // It truncates a smaller result after those hooks, so the digest is made from the text that they left.
  on("tool.call", MCP_TOOLS, async ($, event, next) => {
    const response = await next(event)
    if (!response.text?.startsWith("<persisted-output>")) return response
    const blocks = Array.isArray(response.result) ? response.result : [{ type: "text", text: response.result }]
    if (!blocks.every((block) => block.type === "text")) return response
    const text = blocks.map((block) => block.text).join("\n")
    const result = text !== response.text && (await compressMcpResult($, event, response, text, false))
    return result ? { result, context: response.context } : response
  })

  // The script may have been deleted since a concurrent Bash call started.
  on("classic.PreToolUse", async ($, event, next) => {
    await queuePrefixUpdate($)
    return next(event)
  })

  // The plugin may be disabled or uninstalled while a Bash call runs.
  on("session.end", { reason: "unload" }, async ($, event, next) => {
    activeCallCount = 0
    await queuePrefixUpdate($)
    return next(event)
  })
}

/** Resolves to the digest of `text` as content blocks, or to undefined if there is none. */
async function compressMcpResult($, { tool }, response, text, isNotice) {
  if (response.isError) return undefined
  const stdin = JSON.stringify({ tool, text, is_notice: isNotice, shown_bytes: response.text.length })
  const argv = [`${$.plugin.root}/toc-prefix.sh`, "--mcp"]
  const reply = await $.process.run(argv, { stdin, timeoutMs: HOOK_TIMEOUT_MS }).catch(() => undefined)
  return reply?.exitCode === 0 && reply.stdout ? [{ type: "text", text: reply.stdout }] : undefined
}

/** Serializes the updates, because each reads the variables before it writes them. Never rejects. */
function queuePrefixUpdate($) {
  lastUpdate = lastUpdate.then(() => updatePrefix($)).catch(() => {})
  return lastUpdate
}

async function updatePrefix($) {
  const script = `${$.plugin.root}/toc-prefix.sh`
  const shouldSet = activeCallCount > 0 && (await canRunScript($, script))
  const prefix = await $.env.get("CLAUDE_CODE_SHELL_PREFIX")
  // A prefix that matches TOC_SCRIPT belongs to this or another installation, and compresses already.
  if (shouldSet && !TOC_SCRIPT.test(prefix ?? "")) {
    await $.env.set("__TOC_USER_PREFIX", prefix)
    await $.env.set("CLAUDE_CODE_SHELL_PREFIX", script)
  } else if (!shouldSet && prefix === script) {
    await $.env.set("CLAUDE_CODE_SHELL_PREFIX", await $.env.get("__TOC_USER_PREFIX"))
  }
}

/** False if `script` is missing, truncated, not executable, hidden by the sandbox, or has no interpreter. */
async function canRunScript($, script) {
  if (script.includes(" -")) return false // Claude Code splits a prefix there.
  // Starting a process is slow, so a passed probe is repeated only if the script or its interpreter changes.
  const fingerprint = await getFingerprint($, script).catch(() => undefined)
  if (!fingerprint || fingerprint !== probedFingerprint) {
    if (!(await probeScript($, script, {}).catch(() => false))) return false
    probedFingerprint = fingerprint
  }
  // The result in the sandbox is cached until the settings that define it change.
  const { sandbox, permissions } = await $.settings.read()
  const key = JSON.stringify([sandbox, permissions])
  if (sandboxProbe?.key !== key) {
    // The call rejects if the sandbox is off.
    sandboxProbe = { key, passed: await probeScript($, script, { sandbox: true }).catch(() => true) }
  }
  return sandboxProbe.passed
}

/** Changes with the content or mode of `script` or its interpreter. Undefined if a change could go unnoticed. */
async function getFingerprint($, script) {
  const text = await $.fs.read(script)
  const stats = await Promise.all([$.fs.stat(script), $.fs.stat(/^#!(\S+)/.exec(text)[1])])
  // `version` covers the change time, which chmod updates. That of a symbolic link ignores its target.
  return stats.every(({ version, isLink }) => version && !isLink) ? JSON.stringify([text, stats]) : undefined
}

async function probeScript($, script, options) {
  const result = await $.process.run([script, "--probe"], { cwd: "/", timeoutMs: PROBE_TIMEOUT_MS, ...options })
  return result.stdout === "ok\n"
}
