import { useEffect, useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { pause } from '../../../support/pause.ts';

/** As a `ref`, it focuses an element when that appears. */
export function focus(element: HTMLElement | null): void {
  element?.focus();
}

/** Waits for `ms`, and then until the tab is visible. Rejects on an abort. */
export async function waitForNextPoll(ms: number, signal: AbortSignal): Promise<void> {
  do await pause(ms, signal);
  while (document.hidden);
}

/** Loads a value for these inputs, and again `everyMs` after each answer. A failure keeps the last value. */
export function useLoaded<Value>(
  load: (signal: AbortSignal) => Promise<Value>,
  inputs: unknown[],
  everyMs?: number,
) {
  const identity = useMemo(() => ({}), inputs);
  const [state, setState] = useState<{ identity?: object; value?: Value; error?: unknown }>({});
  const [round, setRound] = useState(0);
  useEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    const keepLoading = async () => {
      for (;;) {
        const outcome = await load(signal).then(
          (value) => ({ value, error: undefined }),
          (error) => ({ error }),
        );
        if (signal.aborted) return;
        setState((last) => ({ ...(last.identity === identity && last), ...outcome, identity }));
        if (everyMs === undefined) return;
        await waitForNextPoll(everyMs, signal);
      }
    };
    keepLoading().catch((error) => signal.aborted || reportError(error));
    return () => controller.abort();
  }, [identity, round]);
  const { value, error } = state.identity === identity ? state : { value: undefined, error: undefined };
  return { value, error, reload: () => setRound((last) => last + 1) };
}

/** Keeps a scrolling element at its end as it grows. A reader who scrolls away is left there until `turn` changes. */
export function useStickToEnd<Box extends HTMLElement>(turn?: unknown) {
  const ref = useRef<Box>(null);
  const height = useMemo(() => ({ current: 0 }), [turn]);
  useLayoutEffect(() => {
    const box = ref.current;
    if (!box) return;
    if (box.scrollTop + box.clientHeight >= height.current - 80) box.scrollTop = box.scrollHeight;
    height.current = box.scrollHeight;
  });
  return ref;
}
