import type { AgentCard, AgentSkill } from '../../../protocol/card-types.ts';
import { Json } from '../content/json.tsx';
import { RemoteLink } from '../content/link.tsx';
import { Disclosure } from '../ui/disclosure.tsx';

const CAPABILITIES = {
  streaming: 'streaming',
  pushNotifications: 'push',
  extendedAgentCard: 'extended card',
} as const;

interface Props {
  card: AgentCard;
  onExample(text: string, skill: AgentSkill): void;
}

function Tags({ names }: { names: string[] }) {
  return (
    <div class="tags wrap">
      {[...new Set(names)].map((name) => (
        <span key={name} class="tag">
          {name}
        </span>
      ))}
    </div>
  );
}

function factsOf(card: AgentCard): [string, string[]][] {
  const { supportedInterfaces: interfaces, capabilities } = card;
  return [
    [
      'Can',
      Object.entries(CAPABILITIES).flatMap(([key, name]) =>
        capabilities[key as keyof typeof CAPABILITIES] ? name : [],
      ),
    ],
    ['Bindings', interfaces.map(({ protocolBinding }) => protocolBinding)],
    ['Versions', interfaces.map(({ protocolVersion }) => protocolVersion)],
    ['Security', Object.keys(card.securitySchemes ?? {})],
    ['Takes', card.defaultInputModes],
    ['Gives', card.defaultOutputModes],
    ['Extensions', capabilities.extensions?.map(({ uri }) => uri) ?? []],
  ];
}

export function Card({ card, onExample }: Props) {
  return (
    <aside class="card stack" aria-label="Agent card">
      <h2>
        {card.name} <span class="muted">{card.version}</span>
      </h2>
      <p>{card.description}</p>
      {card.provider && <RemoteLink url={card.provider.url}>{card.provider.organization}</RemoteLink>}
      {card.documentationUrl && <RemoteLink url={card.documentationUrl}>Documentation</RemoteLink>}
      <h3>Skills</h3>
      {card.skills.map((skill) => (
        <section key={skill.id} class="skill stack">
          <h4>{skill.name}</h4>
          <p class="muted">{skill.description}</p>
          <Tags names={skill.tags} />
          {skill.examples?.map((example) => (
            <button type="button" key={example} class="example" onClick={() => onExample(example, skill)}>
              {example}
            </button>
          ))}
        </section>
      ))}
      <h3>Card</h3>
      <dl class="facts stack">
        {factsOf(card)
          .filter(([, values]) => values.length > 0)
          .map(([name, values]) => (
            <div key={name}>
              <dt class="muted">{name}</dt>
              <dd>{[...new Set(values)].join(', ')}</dd>
            </div>
          ))}
      </dl>
      <Disclosure summary="As JSON">{() => <Json value={card} />}</Disclosure>
    </aside>
  );
}
