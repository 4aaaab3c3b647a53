import { watchFile } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../protocol/errors.ts';
import type { Controls } from '../server/calls/controls.ts';
import { readConfigFile } from '../server/options/config-file.ts';
import type { ServeOptions } from '../server/options/options.ts';
import type { Log } from '../support/log.ts';

/** Polling follows the symbolic links that Kubernetes uses to swap a mounted file. */
const POLL_MS = 200;

/** The file must be unchanged for this long, so that a half-written file is not read. */
const DEBOUNCE_MS = 500;

const RELOADED = ['auth', 'rules', 'agents'];

/** Reloads when the file changes, and on SIGHUP. */
export function reloadOnChange(file: string, atStart: ServeOptions, server: Controls, log: Log): void {
  const reload = async () => {
    try {
      const options = readConfigFile(file);
      await server.reload(options);
      const keys = Object.keys({ ...atStart, ...options }) as (keyof ServeOptions)[];
      const ignored = keys.filter(
        (key) => !RELOADED.includes(key) && !isDeepStrictEqual(options[key], atStart[key]),
      );
      if (ignored.length > 0)
        log.warn({ options: ignored }, 'these options have changed, and need a restart');
    } catch (error) {
      log.error({ reason: messageOf(error) }, 'kept the old configuration');
    }
  };
  let last = Promise.resolve();
  const queueReload = () => {
    last = last.then(reload);
  };
  let debounce: NodeJS.Timeout | undefined;
  watchFile(file, { interval: POLL_MS, persistent: false }, () => {
    clearTimeout(debounce);
    debounce = setTimeout(queueReload, DEBOUNCE_MS);
  });
  process.on('SIGHUP', queueReload);
}
