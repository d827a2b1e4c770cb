import { useEffect, useMemo, useState } from 'preact/hooks';
import type { Methods } from '../../dashboard/connection.js';
import { type Args, call, type Result } from './connection.js';
import { useStore } from './store.js';

export interface Answer<T> {
  /** It stays while a newer one is fetched. */
  data?: T;
  error?: string;
  /** The `stamp` for which it was fetched. */
  stamp?: unknown;
}

/** Asks again when `stamp` changes, after a lost connection, and every `everyMs`. Never twice at once. */
export function useQuery<M extends keyof Methods>(
  method: M,
  args: Args<M>,
  { stamp, everyMs }: { stamp?: unknown; everyMs?: number } = {},
): Answer<Result<M>> {
  const [epoch, wanted] = [useStore((state) => state.epoch), JSON.stringify([method, args])];
  const [answer, setAnswer] = useState<Answer<Result<M>> & { wanted?: string }>({});
  const line = useMemo(() => ({ wanted, last: Promise.resolve() }), [wanted]);
  useEffect(() => {
    let [isCurrent, timer] = [true, 0];
    const ask = (): void => {
      line.last = line.last.then(async () => {
        if (!isCurrent) return;
        const got = await call(method, args).then(
          (data) => ({ data, stamp }),
          ({ message }: Error) => ({ error: message }),
        );
        if (isCurrent && everyMs) timer = window.setTimeout(ask, everyMs);
        setAnswer((before) =>
          before.wanted === wanted ? { data: before.data, ...got, wanted } : isCurrent ? { ...got, wanted } : before,
        );
      });
    };
    ask();
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [line, stamp, epoch, everyMs]);
  return answer.wanted === wanted ? answer : {};
}
