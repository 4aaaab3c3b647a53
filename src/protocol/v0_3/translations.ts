import type { Dialect } from '../dialect.ts';
import { A2AError } from '../errors.ts';
import type { Operation, RequestOf, ResultOf } from '../service.ts';
import type { Reshape } from './read-objects.ts';

export type OldOperation = Exclude<Operation, 'ListTasks'>;

export interface Translation<Name extends Operation> {
  readRequest: Reshape;
  writeRequest(request: RequestOf<Name>): unknown;
  readResult: Reshape;
  writeResult(result: ResultOf<Name>, operation: Operation): unknown;
}

export function oldOperation(operation: Operation): OldOperation {
  if (operation !== 'ListTasks') return operation;
  throw new A2AError('UNSUPPORTED_OPERATION', 'A2A 0.3 has no way to list tasks');
}

export function dialectOf(translations: { [Name in OldOperation]: Translation<Name> }): Dialect {
  const of = (operation: Operation) => translations[oldOperation(operation)] as Translation<Operation>;
  return {
    readRequest: (operation, params) => of(operation).readRequest(params ?? {}),
    writeRequest: (operation, request) => of(operation).writeRequest(request),
    readResult: (operation, result) => of(operation).readResult(result),
    writeResult: (operation, result) => of(operation).writeResult(result, operation),
  };
}
