import { CURRENT_DIALECT } from '../../protocol/dialect.ts';
import { A2AError } from '../../protocol/errors.ts';
import { JSON_DIALECT } from '../../protocol/v0_3/json-dialect.ts';
import { oldOperation } from '../../protocol/v0_3/translations.ts';
import { OLD_VERSION } from '../../protocol/version.ts';
import { isRecord } from '../../support/json.ts';
import type { ClientCodec, Peer } from '../transport.ts';
import { OLD_METHODS } from './methods.ts';

export function jsonRpcCodec({ url, version }: Peer): ClientCodec {
  const dialect = version === OLD_VERSION ? JSON_DIALECT : CURRENT_DIALECT;
  let id = 0;
  return {
    requests(operation, request) {
      const method = version === OLD_VERSION ? OLD_METHODS[oldOperation(operation)] : operation;
      const params = dialect.writeRequest(operation, request);
      return [{ method: 'POST', url, body: JSON.stringify({ jsonrpc: '2.0', id: ++id, method, params }) }];
    },
    unwrap(operation, body) {
      if (isRecord(body) && 'jsonrpc' in body) return dialect.readResult(operation, body.result);
      throw new A2AError('INVALID_AGENT_RESPONSE', "The agent's answer is not a JSON-RPC response");
    },
  };
}
