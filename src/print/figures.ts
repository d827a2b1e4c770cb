/** What the status line, the banner and `/status` say of a session. */

import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { isInside } from '../base/files.js';
import type { Settings } from '../config/settings.js';
import { fixedSettingsOf } from '../conversation/fixed-settings.js';
import type { SessionState } from '../gateway/protocol.js';
import { gitDirOf } from '../git/repository.js';
import { contextOf, makeupOf, totalsOf } from '../session/figures.js';
import type { Session, SessionStore } from '../session/store.js';
import { paint, type Style } from './output.js';

export interface Figures extends Pick<Session, 'model' | 'tree' | 'branch' | 'cost'> {
  /** The size of the conversation, and the most that the model takes. */
  context: number;
  limit: number;
  isEstimate: boolean;
  /** All that it has spent. */
  tokens: number;
  folder: string;
  yolo: boolean;
  title: string | null;
  /** How often it has been summarised. */
  compressions: number;
  /** Of its input, in percent. `null` before the first reply. */
  cacheHit: number | null;
  startedAt: number;
}

let estimate = { of: '', tokens: 0 };

/** It takes a pass over all messages, so it is kept until there is another. */
function estimateOf(store: SessionStore, id: string): number {
  const of = `${id} ${store.lastMessageId(id)}`;
  if (estimate.of !== of)
    estimate = { of, tokens: Object.values(makeupOf(store, id)).reduce((sum, { tokens }) => sum + tokens, 0) };
  return estimate.tokens;
}

export function figuresOf(store: SessionStore, session: Session, settings: Settings, state?: SessionState): Figures {
  const { total_tokens, cost, input_tokens, cached_tokens, started_at } = totalsOf(store, session.thread);
  const context = state?.context ?? estimateOf(store, session.id);
  const { model, tree, cwd } = session;
  return {
    ...{ model, tree, cost, context, limit: contextOf(store, session, settings), branch: branchOf(session) },
    isEstimate: context > 0 && state?.context === undefined,
    tokens: total_tokens + (state?.turn?.tokens ?? 0),
    folder: isInside(os.homedir(), cwd) ? path.join('~', path.relative(os.homedir(), cwd)) : cwd,
    ...{ title: session.title, compressions: session.part - 1, startedAt: started_at },
    cacheHit: input_tokens > 0 ? percentOf(cached_tokens, input_tokens) : null,
    yolo: fixedSettingsOf(session)?.yolo ?? false,
  };
}

/** Read from the file, since it is asked often. With reftable, that names no real branch. */
function branchOf({ dir, branch }: Session): string | null {
  try {
    const gitDir = gitDirOf(dir);
    const name = gitDir && /^ref: refs\/heads\/(.+)/.exec(fs.readFileSync(path.join(gitDir, 'HEAD'), 'utf8'))?.[1];
    return !gitDir || name === '.invalid' ? branch : name || null;
  } catch {
    return branch;
  }
}

export const percentOf = (part: number, whole: number): number => Math.floor((100 * part) / whole);

export const styleOfFill = (percent: number): Style =>
  percent < 50 ? 'green' : percent < 80 ? 'yellow' : percent < 95 ? 'orange' : 'red';

export function gauge(percent: number, cells: number): string {
  const full = Math.min(cells, Math.round((percent * cells) / 100));
  return paint(styleOfFill(percent), `[${'█'.repeat(full)}${'░'.repeat(cells - full)}]`);
}
