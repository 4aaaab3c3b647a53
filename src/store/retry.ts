/** Makes a call to the store, and perhaps makes it again while the store is down. */
export type Retry = <Result>(call: () => Promise<Result>) => Promise<Result>;

export const noRetry: Retry = (call) => call();

/** The same methods, each through `retry`. They must be safe to repeat after a lost reply. */
export function retrying<Methods extends object>(methods: Methods, retry: Retry): Methods {
  const entries = Object.entries(methods).map(([name, method]) => [
    name,
    (...args: unknown[]) => retry(() => method(...args)),
  ]);
  return Object.fromEntries(entries);
}
