import type { Quirks } from '../../protocol/dialect.ts';
import { A2AError, messageOf } from '../../protocol/errors.ts';
import { protocolOf } from '../../protocol/versions.ts';
import { isRecord, nestsDeeperThan } from '../../support/json.ts';
import { decode, encode, type GrpcMethod } from './schema.ts';

/** Translates one gRPC request and its answers. The parameters are in 1.0's shape, whatever the version. */
export function openGrpcCodec({ operation, version, input, output }: GrpcMethod, quirks: Quirks) {
  const dialect = protocolOf(version).protoDialect(quirks);
  return {
    decode(bytes: Uint8Array, maxJsonDepth: number): unknown {
      let params: unknown;
      try {
        params = decode(input, bytes);
      } catch (error) {
        throw new A2AError('PARSE_ERROR', `Invalid protobuf message: ${messageOf(error)}`);
      }
      if (nestsDeeperThan(JSON.stringify(params), maxJsonDepth)) {
        throw new A2AError(
          'INVALID_REQUEST',
          `The message is nested deeper than the limit of ${maxJsonDepth}`,
        );
      }
      // Go's SDK sends zero for a page size that was not set.
      if (isRecord(params) && params.pageSize === 0) delete params.pageSize;
      return dialect.readRequest(operation, params);
    },
    encode: (result: object): Buffer => encode(output, dialect.writeResult(operation, result)),
  };
}
