import { createHash } from 'node:crypto';
import { TERMINAL_STATES } from '../../rows.ts';

export const TERMINAL_STATES_SQL = TERMINAL_STATES.map((state) => `'${state}'`).join(', ');

/**
 * A database function. `definition` is what follows the name in `CREATE FUNCTION`. The name ends in a hash of the
 * definition, so replicas of different builds each call their own version, and a change needs no migration.
 *
 * A function makes a write one statement, so a replica that is paused or cut off holds no lock. To avoid deadlocks,
 * every function locks its tasks first, in the order of their ids, and updates the counts last.
 */
export function defineFunction(label: string, definition: string) {
  const name = `tasuki_${label}_${createHash('sha256').update(definition).digest('hex').slice(0, 12)}`;
  return { name, sql: `CREATE FUNCTION ${name}${definition}` };
}
