import { RETRY_KEY_PREFIX } from '../../task-store.ts';
import { defineFunction, TERMINAL_STATES_SQL } from './define.ts';

/** Follows a task's retries to the last. As a recursive query, it would raise the estimated cost of every retention pass. */
export const HAS_UNFINISHED_RETRY = defineFunction(
  'has_unfinished_retry',
  `(attempt text) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE its_state text;
BEGIN
  LOOP
    SELECT id, state INTO attempt, its_state FROM tasuki_tasks
    WHERE pk = (SELECT task FROM tasuki_sends WHERE key = '${RETRY_KEY_PREFIX}' || attempt);
    IF NOT FOUND THEN RETURN false; END IF;
    IF its_state NOT IN (${TERMINAL_STATES_SQL}) THEN RETURN true; END IF;
  END LOOP;
END $$`,
);
