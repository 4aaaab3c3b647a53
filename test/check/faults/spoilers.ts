import { TOKENS } from '../../support/servers.ts';

export const REST = ['HTTP+JSON 1.0'];
export const TWO_BINDINGS = ['JSONRPC 1.0', 'HTTP+JSON 1.0'];
export const OLD = ['JSONRPC 0.3'];

export const INTERNAL = { error: { code: -32603, message: 'Internal error' } };
export const NOT_FOUND = { error: { code: -32001, message: 'Task not found' } };

export const set = (target, fields) => void Object.assign(target, fields);

/** One method gives an internal error where it should give the error with this code. */
export function wrongCode(name, code) {
  return {
    reply: (call, { body }) =>
      (name === '*' || call.name === name) && body?.error?.code === code && set(body, INTERNAL),
  };
}

export const broken = (name) => ({ request: (call) => (call.name === name ? INTERNAL : undefined) });

export const changing = (name, change) => ({
  request: (call) => void (call.name === name && change(call.params, call)),
});

export const ignoring = (name, field) => changing(name, (params) => delete params[field]);

export const resultOf = (name, change) => ({
  result: (result, call) => call.name === name && change(result, call),
});

export const asAlice = (call) => set(call.headers, { authorization: `Bearer ${TOKENS.alice}` });

/** Changes a whole stream that ends by itself. */
export function streaming(change) {
  return {
    async *events(events) {
      const all = [];
      for await (const event of events) all.push(event);
      yield* change(all);
    },
  };
}

export function subscribing(isKept) {
  return {
    async *events(events, call) {
      for await (const event of events)
        if (call.name !== 'SubscribeToTask' || isKept(event.result, call)) yield event;
    },
  };
}

export const never = () => new Promise(() => {});

/** For a fault that shows only once a wait is over. */
export const IMPATIENT = { options: { waitMs: 4500 } };
