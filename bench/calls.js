/** The requests of the workloads, each with the check of its answer. */
import { randomUUID } from 'node:crypto';

const CHUNK_BYTES = 20;

export function check(isRight, expected, answer) {
  if (!isRight) throw new Error(`Expected ${expected}, but got: ${JSON.stringify(answer.slice(0, 500))}`);
}

const rpc = (method, params) => JSON.stringify({ jsonrpc: '2.0', id: 1, method, params });

export const a2a = (method, params) => ({
  path: '/a2a/jsonrpc',
  headers: { 'a2a-version': '1.0' },
  body: rpc(method, params),
});

export const messageOf = (text) => ({ messageId: randomUUID(), role: 'ROLE_USER', parts: [{ text }] });

/** 100 bytes that differ each time, so that an answer to another request does not pass. */
const newText = () => randomUUID().padEnd(100, 'a');

export const eventsOf = (stream) =>
  Array.from(stream.matchAll(/^data: ?(.*)$/gm), ([, json]) => JSON.parse(json).result);

export function sendCall(text = newText()) {
  return {
    ...a2a('SendMessage', { message: messageOf(text) }),
    verify(answer) {
      const task = JSON.parse(answer).result?.task;
      const isEcho = task?.artifacts?.length === 1 && task.artifacts[0].parts[0].text === text;
      check(isEcho && task.status.state === 'TASK_STATE_COMPLETED', 'a completed task with the text', answer);
    },
  };
}

export function replyCall(text = newText()) {
  return {
    ...a2a('SendMessage', { message: messageOf(text) }),
    verify(answer) {
      const message = JSON.parse(answer).result?.message;
      check(
        message?.role === 'ROLE_AGENT' && message.parts[0].text === text,
        'a reply with the text',
        answer,
      );
    },
  };
}

const MCP_VERSION = '2026-07-28';
const MCP_ENVELOPE = {
  'io.modelcontextprotocol/protocolVersion': MCP_VERSION,
  'io.modelcontextprotocol/clientCapabilities': {},
};

export function toolCall(text = newText()) {
  return {
    path: '/mcp',
    headers: {
      accept: 'application/json, text/event-stream',
      'mcp-protocol-version': MCP_VERSION,
      'mcp-method': 'tools/call',
      'mcp-name': 'echo',
    },
    body: rpc('tools/call', { name: 'echo', arguments: { text }, _meta: MCP_ENVELOPE }),
    verify: (answer) =>
      check(JSON.parse(answer).result?.content[0].text === text, 'a result with the text', answer),
  };
}

/** Each chunk is its own number, so a lost, repeated or misplaced one shows. */
export function streamCall(count) {
  return {
    ...a2a('SendStreamingMessage', { message: messageOf(String(count)) }),
    verify(answer) {
      const events = eventsOf(answer);
      const updates = events.flatMap((event) => event?.artifactUpdate ?? []);
      const isOneArtifact = updates
        .slice(1)
        .every(({ append, artifact }) => append && artifact.artifactId === updates[0].artifact.artifactId);
      const parts = updates.flatMap(({ artifact }) => artifact.parts ?? []);
      // An empty part may close the artifact.
      const chunks = parts.filter(({ text }) => text !== '');
      const isInOrder = chunks.every(({ text }, index) => text === String(index).padStart(CHUNK_BYTES, '0'));
      const isCompleted = events.at(-1)?.statusUpdate?.status.state === 'TASK_STATE_COMPLETED';
      const expected = `${count} chunks of one artifact in order and then completion`;
      check(
        chunks.length === count && isOneArtifact && isInOrder && isCompleted,
        expected,
        answer.slice(-500),
      );
    },
  };
}
