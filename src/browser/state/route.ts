/** The screen is named in the address's fragment, as in `#/lane?repo=…&name=…`. */

import { useEffect, useState } from 'preact/hooks';
import type { LaneView } from '../../dashboard/protocol.js';

export interface Route {
  screen: string;
  params: URLSearchParams;
}

export function hrefOf(screen: string, params: Record<string, string> = {}): string {
  const query = new URLSearchParams(params).toString();
  return `#/${screen}${query && `?${query}`}`;
}

export const laneHref = ({ repo, name }: Pick<LaneView, 'repo' | 'name'>, tab?: string): string =>
  hrefOf('lane', { repo, name, ...(tab && { tab }) });

export function useRoute(): Route {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const onChange = (): void => setHash(location.hash);
    window.addEventListener('hashchange', onChange);
    return () => window.removeEventListener('hashchange', onChange);
  }, []);
  const [, screen, query] = /^#\/(\w+)\??(.*)/.exec(hash) ?? [];
  return { screen: screen ?? 'lanes', params: new URLSearchParams(query) };
}
