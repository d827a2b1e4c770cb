/** A person's review of one lane: comments on lines, and which files have been viewed. The browser keeps it until it is sent. */

import { useMemo, useState } from 'preact/hooks';
import type { LaneView } from '../../dashboard/protocol.js';
import { useStored } from '../state/use-stored.js';
import type { Line } from './rows.js';

export interface Comment {
  id: string;
  path: string;
  side: 'old' | 'new';
  line: number;
  /** The line as it was, by which the agent finds it if it has moved. */
  code: string;
  text: string;
}

export interface Review {
  comments: Comment[];
  /** The id of the comment that is being written. */
  editing?: string;
  /** The ids of files' diffs. */
  viewed: string[];
  begin(path: string, line: Line): void;
  edit(id: string | undefined): void;
  write(id: string, text: string): void;
  remove(...ids: string[]): void;
  setViewed(id: string, isViewed: boolean): void;
}

const QUOTED = 300;
const KEPT_VIEWED = 3000;

export const isOn = ({ side, line, code }: Comment, on: Line): boolean =>
  on[side] === line && on.text.slice(0, QUOTED) === code;

export const storageKeyOf = ({ repo, name, created_at }: LaneView): string => JSON.stringify([repo, name, created_at]);

export function useReview(lane: string): Review {
  const [comments, setComments] = useStored<Comment[]>(`comments:${lane}`, []);
  const [viewed, setViewed] = useStored<string[]>(`viewed:${lane}`, []);
  const [editing, setEditing] = useState<string>();
  return useMemo(() => {
    const edit = (id: string | undefined): void => {
      setComments((all) => all.filter((one) => one.id === id || one.text.trim()));
      setEditing(id);
    };
    return {
      ...{ comments, viewed, editing, edit },
      begin(path, line) {
        const [id, side] = [crypto.randomUUID(), line.new === undefined ? ('old' as const) : ('new' as const)];
        setComments((all) => [
          ...all,
          { id, path, side, line: line[side] ?? 0, code: line.text.slice(0, QUOTED), text: '' },
        ]);
        edit(id);
      },
      write: (id, text) => setComments((all) => all.map((one) => (one.id === id ? { ...one, text } : one))),
      remove: (...ids) => setComments((all) => all.filter(({ id }) => !ids.includes(id))),
      setViewed: (id, isViewed) =>
        setViewed((all) => (isViewed ? [...all, id].slice(-KEPT_VIEWED) : all.filter((one) => one !== id))),
    };
  }, [comments, viewed, editing]);
}

export const writtenOf = ({ comments }: Review): Comment[] =>
  comments.filter(({ text }) => text.trim()).toSorted((a, b) => a.path.localeCompare(b.path) || a.line - b.line);

export const placeOf = ({ path, line, side }: Comment): string =>
  `${path}:${line}${side === 'old' ? ' (a line that was deleted)' : ''}`;

/** The one message that the agent gets. */
export function followUpOf(comments: readonly Comment[], summary: string): string {
  const parts = comments.map((comment) => `${placeOf(comment)}\n> ${comment.code}\n${comment.text.trim()}`);
  return [summary.trim() || 'I have reviewed your changes. Address each of these comments.', ...parts].join('\n\n');
}
