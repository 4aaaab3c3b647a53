/** The young generation doubles as it grows. This lies between 16 MB and the 32 MB at which it is to stop. */
const LARGE_ENOUGH_BYTES = 24 * 1024 * 1024;

/**
 * Under lasting load, Node 24 grows the young generation to 128 MB, which makes a server no faster. Its limit can be set
 * only before the process starts, so its growth is switched off and on.
 */
const limitsYoungGeneration =
  !process.versions.bun &&
  process.versions.node.startsWith('24.') &&
  !/semi.space/.test(`${process.execArgv} ${process.env.NODE_OPTIONS}`);

const growthFlag = (mayGrow: boolean) => `--semi-space-growth-factor=${mayGrow ? 2 : 1}`;

/** For the commands that serve, before they load the server. */
export async function tuneV8ForStart(): Promise<void> {
  if (process.versions.bun) return;
  const { setFlagsFromString } = await import('node:v8');
  // While a server starts, nearly all that it makes survives, so V8 learns to make some kinds of object straight in its
  // old generation. Each of those then keeps a whole request alive until the next full collection.
  setFlagsFromString('--no-allocation-site-pretenuring');
  if (limitsYoungGeneration) setFlagsFromString(growthFlag(false));
}

/** For the same commands, once the server listens. */
export async function tuneV8ForLoad(): Promise<void> {
  if (!limitsYoungGeneration) return;
  const { getHeapSpaceStatistics, setFlagsFromString } = await import('node:v8');
  const { PerformanceObserver } = await import('node:perf_hooks');
  let mayGrow = false;
  new PerformanceObserver(() => {
    const young = getHeapSpaceStatistics().find(({ space_name }) => space_name === 'new_space');
    const isSmall = (young?.space_size ?? 0) < LARGE_ENOUGH_BYTES;
    if (isSmall !== mayGrow) setFlagsFromString(growthFlag(isSmall));
    mayGrow = isSmall;
  }).observe({ type: 'gc' });
}
