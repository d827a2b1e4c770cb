/** What stands in for content that is not there: nothing to show, still loading, or failed. */

import type { ComponentChildren, VNode } from 'preact';
import { printable } from '../../base/text.js';

export function Empty({ title, children }: { title: string; children?: ComponentChildren }): VNode {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children}
    </div>
  );
}

export const Problem = ({ text }: { text?: string | null }): VNode | null =>
  text ? (
    <p class="problem" role="alert">
      {printable(text)}
    </p>
  ) : null;

export const Pending = ({ error, text = 'Loading…' }: { error?: string; text?: string }): VNode =>
  error ? <Problem text={error} /> : <p class="pending">{text}</p>;

export const NoRepository = (): VNode => (
  <Empty title="No repository yet">
    <p>
      Run <code>hermes ui</code> inside a git repository, or start a task in one with <code>hermes -w -z "…"</code>.
    </p>
  </Empty>
);
