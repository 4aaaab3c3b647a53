import { useEffect, useState } from 'preact/hooks';

export function taskLink(id: string): string {
  return `#/tasks?${new URLSearchParams({ id })}`;
}

/** The view and the task that the address's fragment names. */
export function useRoute(): [view: string, taskId: string | undefined] {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = () => setHash(location.hash);
    addEventListener('hashchange', follow);
    follow();
    return () => removeEventListener('hashchange', follow);
  }, []);
  const [view = '', query] = hash.slice(2).split('?');
  return [view, new URLSearchParams(query).get('id') ?? undefined];
}
