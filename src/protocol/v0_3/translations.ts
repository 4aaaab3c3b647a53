import { type Dialect, missingOperation } from '../dialect.ts';
import type { Operation, RequestOf, ResultOf } from '../service.ts';
import type { Reshape } from './read-objects.ts';

type OldOperation = Exclude<Operation, 'ListTasks' | 'SendLiveMessage'>;

export interface Translation<Name extends Operation> {
  readRequest: Reshape;
  writeRequest(request: RequestOf<Name>): unknown;
  readResult: Reshape;
  writeResult(result: ResultOf<Name>, operation: Operation): unknown;
}

export type Translations = { [Name in OldOperation]: Translation<Name> };

export function dialectOf(translations: Translations, readPart: Reshape): Dialect {
  const of = (operation: Operation) =>
    (translations[operation as OldOperation] ?? missingOperation('0.3', operation)) as Translation<Operation>;
  return {
    readPart,
    readRequest: (operation, params) => of(operation).readRequest(params ?? {}),
    writeRequest: (operation, request) => of(operation).writeRequest(request),
    readResult: (operation, result) => of(operation).readResult(result),
    writeResult: (operation, result) => of(operation).writeResult(result, operation),
  };
}
