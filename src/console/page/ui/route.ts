/** The address's fragment holds the view and all that it shows, such as `#/tasks?state=…&id=…`. */
import { useEffect, useState } from 'preact/hooks';
import { withQuery } from '../server.ts';

export type Params = Record<string, string | undefined>;

export function currentRoute(): { view: string; params: Params } {
  const [, view = '', query] = /^#\/([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return { view, params: Object.fromEntries([...new URLSearchParams(query)].filter(([, value]) => value)) };
}

/** The agent in view stays, unless `params` names another. */
export function linkTo(view: string, params: Params = {}): string {
  const { agent, tenant } = 'agent' in params ? params : currentRoute().params;
  return withQuery(`#/${view}`, { agent, tenant, ...params });
}

/** The present view, with these parameters changed. */
export function linkWith(changes: Params): string {
  const { view, params } = currentRoute();
  return linkTo(view || 'talk', { ...params, ...changes });
}

export const taskLink = (id: string) => linkTo('tasks', { id });

/** A changed filter adds nothing to the history, and goes back to the first page. */
export function setFilter(changes: Params): void {
  location.replace(linkWith({ ...changes, after: undefined }));
}

export function useRoute() {
  const [, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = () => setHash(location.hash);
    addEventListener('hashchange', follow);
    follow();
    return () => removeEventListener('hashchange', follow);
  }, []);
  return currentRoute();
}
