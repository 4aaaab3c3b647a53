import { type Finding, orSkip, skip } from './finding.ts';
import { reachable } from './scenarios/probe.ts';
import type { Subject } from './subject.ts';
import type { Link } from './wire/link.ts';

export interface Check {
  /** Stable: people name it in scripts. */
  id: string;
  title: string;
  section: string;
  fix: string;
  /** The specification only recommends it, so its faults are warnings. */
  advisory?: true;
  /**
   * Phase 1 inspects the answers that other checks got, so it runs after them. Phase 2 may stop the agent, so it is
   * last.
   */
  phase?: 1 | 2;
  run(subject: Subject): Finding | Finding[] | Promise<Finding | Finding[]>;
}

/** The interfaces that a check is about. */
export interface Scope {
  name: string;
  has(link: Link): boolean;
}

const ANY: Scope = { name: 'usable', has: () => true };
export const CURRENT: Scope = { name: '1.0', has: (link) => !link.isLegacy };
export const PREVIEW: Scope = { name: '1.1', has: (link) => link.hasTimeline };
export const OVER_HTTP: Scope = { name: 'JSON-RPC or HTTP+JSON', has: (link) => link.binding !== 'GRPC' };
export const JSON_RPC: Scope = { name: 'JSON-RPC', has: (link) => link.binding === 'JSONRPC' };
export const REST: Scope = { name: 'HTTP+JSON', has: (link) => link.binding === 'HTTP+JSON' };
export const LEGACY: Scope = { name: '0.3', has: (link) => link.isLegacy };

export function both(one: Scope, other: Scope): Scope {
  return { name: `${one.name} ${other.name}`, has: (link) => one.has(link) && other.has(link) };
}

export const CURRENT_REST = both(REST, CURRENT);
export const CURRENT_HTTP = both(OVER_HTTP, CURRENT);
export const CURRENT_JSON_RPC = both(JSON_RPC, CURRENT);
export const LEGACY_JSON_RPC = both(JSON_RPC, LEGACY);

/** Judges each interface that answers, all at once. */
export function onEach(judge: (link: Link, subject: Subject) => Promise<Finding>, scope = ANY) {
  return async (subject: Subject): Promise<Finding[]> => {
    const links = subject.links.filter(scope.has);
    if (links.length === 0) return [skip(`The card has no ${scope.name} interface that was called`)];
    const one = async (link: Link) => judge(await reachable(link), subject);
    const findings = links.map(async (link) => ({ ...(await orSkip(() => one(link))), via: link.name }));
    // No call may still be under way when a stopped run cleans up.
    await Promise.allSettled(findings);
    return Promise.all(findings);
  };
}
