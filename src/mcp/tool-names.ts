import { hash } from '../support/hash.ts';

/** Hosts put the server's name in front, and models take 64 characters in all. */
const MAX_SLUG_LENGTH = 30;
const MAX_SKILL_SLUG_LENGTH = 20;

export function fingerprint(text: string, length: number): string {
  return hash('sha256', text).slice(0, length);
}

function slugOf(name: string): string {
  return name
    .slice(0, 200)
    .normalize('NFKD')
    .replace(/\p{M}/gu, '')
    .toLowerCase()
    .replace(/[^a-z\d]+/g, '_')
    .slice(0, MAX_SLUG_LENGTH)
    .replace(/^_|_$/g, '');
}

/**
 * A distinct tool name for each agent, whatever their order. A name that is shared, or has no Latin letter
 * or digit, gets a fingerprint of the key. No slug has a hyphen, so no card can claim such a name.
 */
export function toolNames(agents: { key: string; name: string }[]): string[] {
  const slugs = agents.map(({ name }) => slugOf(name));
  return agents.map(({ key }, index) => {
    const slug = slugs[index] ?? '';
    const isOwn = slug !== '' && slugs.indexOf(slug) === slugs.lastIndexOf(slug);
    return isOwn ? `ask_${slug}` : `ask_${slug || 'agent'}-${fingerprint(key, 8)}`;
  });
}

/** The name for an agent whose card came late. It is none of the `taken` ones, which other agents keep. */
export function lateToolName(agent: { key: string; name: string }, taken: string[]): string {
  const [own, shared] = [toolNames([agent])[0], toolNames([agent, agent])[0]] as [string, string];
  return taken.includes(own) ? shared : own;
}

/**
 * The tool name of a typed skill. No slug has two underscores in a row, so no other tool has such a name.
 * A name depends on its own id alone, so it is the same for callers who see different skills.
 */
export function skillToolName(agentTool: string, skillId: string): string {
  const slug = slugOf(skillId).slice(0, 11);
  const isPlain = skillId.length <= MAX_SKILL_SLUG_LENGTH && /^[a-zA-Z\d][\w-]*$/.test(skillId);
  return `${agentTool.replace(/^ask_/, '')}__${isPlain ? skillId : `${slug}-${fingerprint(skillId, 8)}`}`;
}
