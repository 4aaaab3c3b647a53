/**
 * For the commands that serve, before they load the server.
 *
 * While a server starts, nearly all that it makes survives, so V8 learns to make some kinds of object straight in its old
 * generation. Each of those then keeps a whole request alive until the next full collection.
 */
export async function tuneV8(): Promise<void> {
  if (!process.versions.bun) (await import('node:v8')).setFlagsFromString('--no-allocation-site-pretenuring');
}
