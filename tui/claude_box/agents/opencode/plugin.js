// Reports opencode's turns and tool calls to claude-box, as other agents' hooks do. It also notes
// each conversation's title in a small file, so that the host never opens a database from a box.
import { appendFileSync, mkdirSync } from "node:fs";
import { request } from "node:http";

const PORT = Number("@PORT@");
const INDEX = "@INDEX@";
const UNANSWERED = "claude-box did not answer this hook, so the call is refused";

function post(payload) {
  return new Promise((resolve, reject) => {
    const fail = () => reject(new Error(UNANSWERED));
    const options = { host: "127.0.0.1", port: PORT, method: "POST", agent: false };
    const sent = request({ ...options, signal: AbortSignal.timeout(30_000) }, async (reply) => {
      try {
        const chunks = await Array.fromAsync(reply);
        reply.statusCode === 200 ? resolve(JSON.parse(Buffer.concat(chunks))) : fail();
      } catch {
        fail();
      }
    });
    sent.on("error", fail).end(JSON.stringify(payload));
  });
}

const textOf = (parts) =>
  parts.flatMap((part) => (part.type === "text" && !part.synthetic ? [part.text] : [])).join("\n");

export const ClaudeBox = async ({ client, directory }) => {
  const parents = new Map();
  const titles = new Map();
  const calls = new Map();
  const prompted = new Set();

  // A subagent's session counts as the conversation that started it.
  async function rootOf(id) {
    if (!parents.has(id)) {
      parents.set(id, (await client.session.get({ path: { id } })).data?.parentID);
    }
    return parents.get(id) ? rootOf(parents.get(id)) : id;
  }

  async function report(event, session, more) {
    const session_id = await rootOf(session);
    return post({ hook_event_name: event, session_id, cwd: directory, ...more });
  }

  function note(id, record) {
    mkdirSync(INDEX, { recursive: true });
    appendFileSync(`${INDEX}/${id}.jsonl`, JSON.stringify(record) + "\n");
  }

  async function finish(id) {
    const { session, call } = calls.get(id) ?? {};
    const reply = call ? await report("tool.execute.after", session, call) : {};
    calls.delete(id);
    return reply;
  }

  return {
    async "chat.message"({ sessionID: id }, { message, parts }) {
      if ((await rootOf(id)) !== id) return;
      let first;
      if (!prompted.has(id)) {
        // A fork starts with its parent's messages, by which it inherits the parent's taint.
        // They get new ids there, but keep their times.
        first = (await client.session.messages({ path: { id } })).data?.[0];
        prompted.add(id);
      }
      first ??= { info: message, parts };
      const prompt = textOf(first.parts).slice(0, 500) || "(no text)";
      note(id, { prompt, time: String(first.info.time.created) });
      await report("chat.message", id, { prompt: textOf(parts) });
    },

    async "tool.execute.before"({ tool, sessionID: session, callID }, { args }) {
      const call = { tool_name: tool, tool_use_id: callID, tool_input: args };
      const { refusal } = await report("tool.execute.before", session, call);
      if (refusal) throw new Error(refusal);
      calls.set(callID, { session, call });
    },

    async "tool.execute.after"({ callID }, result) {
      const { context } = await finish(callID);
      if (context && typeof result?.output === "string") result.output += `\n\n${context}`;
    },

    // A tool that fails has no hook after it. Report it before the model reads its error.
    async "chat.params"({ sessionID }) {
      for (const [id, { session }] of calls) if (session === sessionID) await finish(id);
    },

    async event({ event: { type, properties } }) {
      const { info, sessionID } = properties ?? {};
      try {
        if (type === "session.updated" && !info.parentID && titles.get(info.id) !== info.title) {
          titles.set(info.id, info.title);
          if (!info.title.startsWith("New session - ")) note(info.id, { title: info.title });
        } else if (type === "session.idle" && (await rootOf(sessionID)) === sessionID) {
          await report(type, sessionID);
        }
      } catch {
        // These only tell the state, and nothing waits for them.
      }
    },
  };
};
