import { missingOperation } from '../../protocol/dialect.ts';
import { invalidResponse } from '../../protocol/errors.ts';
import { repairResult } from '../../protocol/lenient/repair-result.ts';
import { operationAt } from '../../protocol/lenient/streamed-result.ts';
import { protocolOf } from '../../protocol/versions.ts';
import { isRecord } from '../../support/json.ts';
import type { ClientCodec, Peer } from '../transport.ts';

export function jsonRpcCodec({ url, version }: Peer): ClientCodec {
  const { jsonDialect: dialect, methods } = protocolOf(version);
  let id = 0;
  return {
    requests(operation, request) {
      const method = methods[operationAt(url, operation)] ?? missingOperation(version, operation);
      const params = dialect.writeRequest(operation, request);
      return [{ method: 'POST', url, body: JSON.stringify({ jsonrpc: '2.0', id: ++id, method, params }) }];
    },
    unwrap(operation, body) {
      if (isRecord(body) && ('jsonrpc' in body || 'result' in body))
        return repairResult(operation, body.result, dialect);
      throw invalidResponse("The agent's answer is not a JSON-RPC response");
    },
  };
}
