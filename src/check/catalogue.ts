import { quote } from '../protocol/errors.ts';
import type { Check } from './check.ts';
import { ACCESS } from './checks/access.ts';
import { AGREEMENT } from './checks/agreement.ts';
import { BAD_REQUESTS } from './checks/bad-requests.ts';
import { CARD_ADDRESSES } from './checks/card-addresses.ts';
import { CARD_SERVING } from './checks/card-serving.ts';
import { CARD_SHAPE } from './checks/card-shape.ts';
import { CARD_SIGNATURE } from './checks/card-signature.ts';
import { ELICITATIONS } from './checks/elicitations.ts';
import { ENVELOPES } from './checks/envelopes.ts';
import { ESSENTIALS } from './checks/essentials.ts';
import { FORMS } from './checks/forms.ts';
import { GENERATIONS } from './checks/generations.ts';
import { ISOLATION } from './checks/isolation.ts';
import { LISTING } from './checks/listing.ts';
import { LIVE } from './checks/live.ts';
import { NEGOTIATION } from './checks/negotiation.ts';
import { OLDER_CALLERS } from './checks/older-callers.ts';
import { PUSH } from './checks/push.ts';
import { PUSH_CONFIGS } from './checks/push-configs.ts';
import { SENDING } from './checks/sending.ts';
import { STREAMS } from './checks/streams.ts';
import { SUBSCRIPTIONS } from './checks/subscriptions.ts';
import { TASK_ERRORS } from './checks/task-errors.ts';
import { TIMELINE } from './checks/timeline.ts';
import { TURNS } from './checks/turns.ts';

/** These are skipped unless a card lists A2A 1.1. Their sections are those of its drafts. */
export const PREVIEW_CHECKS: Check[] = [GENERATIONS, TIMELINE, LIVE, ELICITATIONS, OLDER_CALLERS].flat();

/** In the order of the report. */
export const CHECKS: Check[] = [
  ESSENTIALS,
  CARD_SHAPE,
  CARD_SERVING,
  CARD_ADDRESSES,
  CARD_SIGNATURE,
  ACCESS,
  NEGOTIATION,
  TASK_ERRORS,
  BAD_REQUESTS,
  SENDING,
  TURNS,
  STREAMS,
  SUBSCRIPTIONS,
  LISTING,
  PUSH,
  PUSH_CONFIGS,
  AGREEMENT,
  ISOLATION,
  FORMS,
  ENVELOPES,
  PREVIEW_CHECKS,
].flat();

/** Throws a `TypeError` for a pattern that matches no id. */
export function chooseChecks(patterns?: string[]): Check[] {
  if (!patterns) return CHECKS;
  const chosen = patterns.flatMap((pattern) => {
    const expression = new RegExp(`^${pattern.replace(/[^\w*-]/g, ' ').replace(/\*+/g, '.*')}$`);
    const matches = CHECKS.filter(({ id }) => expression.test(id));
    if (matches.length === 0) throw new TypeError(`No check has the id ${quote(pattern)}`);
    return matches;
  });
  return CHECKS.filter((check) => chosen.includes(check));
}
