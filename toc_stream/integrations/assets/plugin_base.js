// Written by `toc install`, which replaces this file. Settings belong in toc's config file.
import { execFile } from "node:child_process"

const TOC = "toc"
const TIMEOUT_MS = 60_000

/**
 * Resolves to the digest, or to "" if compression saves nothing or toc fails. `warn` gets toc's messages.
 * @param {string} host
 * @param {{tool: string, settings: object, parts: object[], shown_bytes: number, shown_tail?: string}} request
 * @param {import("node:child_process").ExecFileOptions & {program?: string, warn?: (message: string) => void}} options
 * @returns {Promise<string>}
 */
async function requestDigest(host, request, { program = TOC, env = process.env, warn, ...options } = {}) {
  // PYTHONPATH and PYTHONHOME would change what toc imports.
  const cleanEnv = Object.fromEntries(Object.entries(env).filter(([name]) => !/^PYTHON/i.test(name)))
  /** @type {import("node:child_process").ExecFileOptions} */
  const execOptions = { env: cleanEnv, timeout: TIMEOUT_MS, killSignal: "SIGKILL", ...options }
  try {
    const [digest, stderr] = await new Promise((resolve, reject) => {
      const child = execFile(program, ["hook", host], execOptions, (error, ...streams) =>
        error ? reject(error) : resolve(streams),
      )
      child.stdin?.on("error", () => {}).end(JSON.stringify(request)) // The exit status reports a failure.
    })
    if (stderr) warn?.(stderr.trim())
    return digest
  } catch (error) {
    warn?.(`toc: ${request.tool} left as it was: ${error}`)
    return ""
  }
}

/**
 * Splits off the status lines that a host appended to `text`. `pattern` matches them at the end of `text`,
 * with the newlines before them.
 * @param {string} text
 * @param {RegExp} pattern
 */
function splitTrailer(text, pattern) {
  const match = pattern.exec(text)
  return { body: text.slice(0, match?.index), trailer: match?.[0] ?? "", match }
}

/**
 * @param {string} digest
 * @param {string} trailer
 */
function appendTrailer(digest, trailer) {
  return trailer ? digest.replace(/\n$/, "") + trailer : digest
}

