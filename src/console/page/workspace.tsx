import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { AgentEntry } from '../api/types.ts';
import { Calls } from './operate/calls.tsx';
import { Checks } from './operate/checks.tsx';
import { Webhooks } from './operate/webhooks.tsx';
import type { Viewer } from './server.ts';
import { hasStoredCredentials, signOut } from './session.ts';
import { Conversation } from './talk/conversation.ts';
import { Talk } from './talk/talk.tsx';
import { Tasks } from './tasks/tasks.tsx';
import { Brand } from './ui/brand.tsx';
import { Button, QuietButton } from './ui/buttons.tsx';
import { useLoaded } from './ui/hooks.ts';
import { Empty, ErrorNotice } from './ui/notices.tsx';
import { useRoute } from './ui/route.ts';
import { ThemeSwitch } from './ui/theme.tsx';

const VIEWS = { talk: 'Talk', tasks: 'Tasks', webhooks: 'Webhooks', calls: 'Calls', checks: 'Checks' };
const CHOSEN_AGENT = `tasuki:agent:${location.pathname}`;

function labelOf({ id, name, tenant }: AgentEntry): string {
  return `${name}${id === name ? '' : ` (${id})`}${tenant ? ` · ${tenant}` : ''}`;
}

export function Workspace(viewer: Viewer) {
  const { server, session } = viewer;
  const { agents, remote, may } = session;
  const [route, taskId] = useRoute();
  const views = Object.entries(VIEWS).filter(
    ([name]) => (name !== 'calls' || may.seeCalls) && (name !== 'webhooks' || !remote),
  );
  const [view, title] = views.find(([name]) => name === route) ?? ['talk', VIEWS.talk];

  const [chosen, choose] = useState(() => sessionStorage.getItem(CHOSEN_AGENT));
  const entry = agents.find(({ cardPath }) => cardPath === chosen) ?? agents[0];
  const conversations = useMemo(() => new Map<AgentEntry, Conversation>(), []);
  const {
    value: conversation,
    error,
    reload,
  } = useLoaded(
    async (signal) => {
      if (entry && !conversations.has(entry))
        conversations.set(entry, new Conversation(await server.open(entry, signal)));
      return entry && conversations.get(entry);
    },
    [entry],
  );
  const main = useRef<HTMLElement>(null);
  useEffect(() => {
    document.title = [title, entry?.name, 'Tasuki'].filter(Boolean).join(' · ');
    if (entry) sessionStorage.setItem(CHOSEN_AGENT, entry.cardPath);
  }, [title, entry]);

  return (
    <>
      <Button class="skip" onClick={() => main.current?.focus()}>
        Skip to the content
      </Button>
      <header class="top row">
        <Brand />
        {agents.length > 1 && (
          <select
            aria-label="Agent"
            value={entry?.cardPath}
            onChange={(event) => choose(event.currentTarget.value)}
          >
            {agents.map((one) => (
              <option key={one.cardPath} value={one.cardPath}>
                {labelOf(one)}
              </option>
            ))}
          </select>
        )}
        <nav aria-label="Views">
          {views.map(([name, label]) => (
            <a key={name} href={`#/${name}`} aria-current={name === view ? 'page' : undefined}>
              {label}
            </a>
          ))}
        </nav>
        <div class="who line">
          <span class="clip">{remote ? `${remote.url} · ${remote.via}` : session.caller}</span>
          {may.operate && <span class="tag">operator</span>}
          <ThemeSwitch />
          {!remote && hasStoredCredentials() && <QuietButton onClick={signOut}>Sign out</QuietButton>}
        </div>
      </header>
      <main class="column scroll" ref={main} tabIndex={-1} key={entry?.cardPath}>
        <h1 class="unseen">{title}</h1>
        {error !== undefined && (
          <div class="page stack">
            <ErrorNotice error={error} />
            <p>
              <Button onClick={reload}>Try again</Button>
            </p>
          </div>
        )}
        {!entry && (
          <Empty title="No agent">Your scopes and the rules let you use none of this server's agents.</Empty>
        )}
        {view === 'talk' && conversation && <Talk conversation={conversation} />}
        {view === 'tasks' && conversation && (
          <Tasks {...viewer} conversation={conversation} taskId={taskId} />
        )}
        {view === 'webhooks' && entry && <Webhooks {...viewer} tenant={entry.tenant} />}
        {view === 'calls' && <Calls server={server} />}
        {view === 'checks' && entry && <Checks {...viewer} entry={entry} />}
      </main>
    </>
  );
}
