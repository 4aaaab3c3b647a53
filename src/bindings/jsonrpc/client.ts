import { A2AError } from '../../protocol/errors.ts';
import { isRecord } from '../../protocol/json.ts';
import type { ClientCodec } from '../transport.ts';

export function jsonRpcCodec(url: string): ClientCodec {
  let id = 0;
  return {
    requests: (method, params) => [
      { method: 'POST', url, body: JSON.stringify({ jsonrpc: '2.0', id: ++id, method, params }) },
    ],
    unwrap(body) {
      if (isRecord(body) && 'jsonrpc' in body) return body.result;
      throw new A2AError('INVALID_AGENT_RESPONSE', "The agent's answer is not a JSON-RPC response");
    },
  };
}
