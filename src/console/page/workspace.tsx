import { useEffect, useMemo, useRef } from 'preact/hooks';
import type { AgentEntry } from '../api/types.ts';
import { Calls } from './operate/calls.tsx';
import { Checks } from './operate/checks.tsx';
import { UsageView } from './operate/usage.tsx';
import { Webhooks } from './operate/webhooks.tsx';
import { API, type Server } from './server.ts';
import { hasStoredCredentials, signOut } from './session.ts';
import { Talk } from './talk/talk.tsx';
import { Tasks } from './tasks/tasks.tsx';
import { Brand } from './ui/brand.tsx';
import { Button, QuietButton } from './ui/buttons.tsx';
import { useLoaded } from './ui/hooks.ts';
import { useModel } from './ui/model.ts';
import { Empty, ErrorNotice } from './ui/notices.tsx';
import { linkTo, type Params, useRoute } from './ui/route.ts';
import { ServerContext } from './ui/server-context.ts';
import { ThemeSwitch } from './ui/theme.tsx';
import type { Viewer } from './viewer.ts';

const VIEWS = {
  talk: 'Talk',
  tasks: 'Tasks',
  webhooks: 'Webhooks',
  usage: 'Usage',
  calls: 'Calls',
  checks: 'Checks',
};

function labelOf({ id, name, tenant }: AgentEntry): string {
  return `${name}${id === name ? '' : ` (${id})`}${tenant ? ` · ${tenant}` : ''}`;
}

function Reconnecting({ server }: { server: Server }) {
  useLoaded((signal) => server.get(`${API}/session`, {}, signal), [], 1000);
  return (
    <p class="offline" role="status">
      The server cannot be reached, so this page may be out of date. Reconnecting…
    </p>
  );
}

/** Gives the address at which a view of an agent was last left. A task that was open is closed. */
function usePlaces({ memory, session }: Viewer, here: { view: string; entry?: AgentEntry; params: Params }) {
  const places = useMemo(() => {
    const kept: Record<string, Params> = { ...memory.keep('places', () => kept) };
    return kept;
  }, [memory]);
  places[`${here.view} ${here.entry?.path}`] = { ...here.params, id: undefined };
  return (view: string, entry: AgentEntry | undefined) => {
    const named = session.agents.length > 1 ? entry : undefined;
    return linkTo(view, { ...places[`${view} ${entry?.path}`], agent: named?.id, tenant: named?.tenant });
  };
}

function AgentViews({
  viewer,
  entry,
  view,
  params,
}: {
  viewer: Viewer;
  entry: AgentEntry;
  view: string;
  params: Params;
}) {
  const { value: talks, error, reload } = useLoaded(() => viewer.open(entry), [entry.path]);
  if (talks && view === 'talk') return <Talk talks={talks} params={params} />;
  if (talks) return <Tasks viewer={viewer} talks={talks} params={params} />;
  return error === undefined ? null : (
    <div class="page stack">
      <ErrorNotice error={error} />
      <p>
        <Button onClick={reload}>Try again</Button>
      </p>
    </div>
  );
}

export function Workspace({ viewer }: { viewer: Viewer }) {
  const { server, session } = viewer;
  const { agents, remote, may } = session;
  useModel(server);
  const route = useRoute();
  const { params } = route;
  const isHidden: Record<string, boolean> = { calls: !may.seeCalls, usage: !may.operate, webhooks: !!remote };
  const views = Object.entries(VIEWS).filter(([name]) => !isHidden[name]);
  const [view, title] = views.find(([name]) => name === route.view) ?? ['talk', VIEWS.talk];
  const entry = params.agent === undefined ? agents[0] : viewer.findEntry(params);
  const placeOf = usePlaces(viewer, { view, entry, params });
  const main = useRef<HTMLElement>(null);
  useEffect(() => {
    document.title = [title, entry?.name, 'Tasuki'].filter(Boolean).join(' · ');
  }, [title, entry]);

  return (
    <ServerContext.Provider value={server}>
      <Button class="skip" onClick={() => main.current?.focus()}>
        Skip to the content
      </Button>
      <header class="top row">
        <Brand />
        {agents.length > 1 && (
          <select
            aria-label="Agent"
            value={entry?.path}
            onChange={({ currentTarget }) =>
              location.assign(placeOf(view, agents[currentTarget.selectedIndex]))
            }
          >
            {agents.map((one) => (
              <option key={one.path} value={one.path}>
                {labelOf(one)}
              </option>
            ))}
          </select>
        )}
        <nav aria-label="Views">
          {views.map(([name, label]) => (
            <a key={name} href={placeOf(name, entry)} aria-current={name === view ? 'page' : undefined}>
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
      {server.isDown && <Reconnecting server={server} />}
      <main class="content column scroll" ref={main} tabIndex={-1} key={entry?.path}>
        <h1 class="unseen">{title}</h1>
        {!entry && (
          <Empty title="No agent">
            {agents.length > 0
              ? 'This address names an agent that is not here, or that you may not use.'
              : "Your scopes and the rules let you use none of this server's agents."}
          </Empty>
        )}
        {(view === 'talk' || view === 'tasks') && entry && (
          <AgentViews {...{ viewer, entry, view, params }} />
        )}
        {view === 'webhooks' && entry && <Webhooks viewer={viewer} tenant={entry.tenant} params={params} />}
        {view === 'usage' && <UsageView server={server} params={params} />}
        {view === 'calls' && <Calls server={server} />}
        {view === 'checks' && entry && <Checks viewer={viewer} entry={entry} />}
      </main>
    </ServerContext.Provider>
  );
}
