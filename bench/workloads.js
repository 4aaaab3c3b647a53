import { live } from './workloads/live.js';
import { replicas, replicaTokens } from './workloads/replicas.js';
import { reply, replySingle, send, sendSingle } from './workloads/requests.js';
import { retention } from './workloads/retention.js';
import { soak } from './workloads/soak.js';
import { startup } from './workloads/startup.js';
import { steps } from './workloads/steps.js';
import { stream } from './workloads/stream.js';
import { subscribers } from './workloads/subscribers.js';
import { tokens } from './workloads/tokens.js';
import { turns } from './workloads/turns.js';

/** In the order in which they run. `measure(arena, name)` gives the rounds of each row, and `columns` shows them. */
export const WORKLOADS = {
  send,
  'send-single': sendSingle,
  reply,
  'reply-single': replySingle,
  stream,
  tokens,
  turns,
  live,
  steps,
  replicas,
  'replica-tokens': replicaTokens,
  retention,
  subscribers,
  startup,
  soak,
};
