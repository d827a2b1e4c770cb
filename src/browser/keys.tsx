/** The keys that work wherever nothing is being typed. A control takes part by its `data-key`, or as a `data-stop` for j and k. */

import type { VNode } from 'preact';
import { Dialog } from './parts/dialog.js';

const HELP = [
  ['1 2 3 4', 'Lanes, Landing, Disk, Sessions'],
  ['n', 'Start tasks'],
  ['/', 'Search, or write to the agent'],
  ['j k', 'Next and previous lane, file or session'],
  ['v', 'Mark the file as viewed'],
  ['↑ ↓', 'Move between the lines of a diff'],
  ['Enter', 'Open, or comment on the line'],
  ['Ctrl+Enter', 'Send what you have written'],
  ['?', 'This list'],
] as const;

function step(selector: string, by: number): HTMLElement | undefined {
  const all = [...document.querySelectorAll<HTMLElement>(selector)];
  const from = document.activeElement ?? document.body;
  const side = by > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const beyond = all.filter((one) => from.compareDocumentPosition(one) & side);
  const next = beyond.at(by > 0 ? 0 : -1);
  next?.focus();
  return next;
}

export function onKey(event: KeyboardEvent): void {
  const target = event.target as HTMLElement;
  const isTyping = target.matches('textarea, select, input:not([type="checkbox"])');
  if (event.key === 'Escape' && isTyping) target.blur();
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || document.querySelector('dialog[open]')) return;
  const scope = event.key === 'v' ? target.closest('.file') : document;
  const control = scope?.querySelector<HTMLElement>(`[data-key="${CSS.escape(event.key)}"]`);
  if (event.key === 'j' || event.key === 'k')
    step('[data-stop]', event.key === 'j' ? 1 : -1)
      ?.closest('.file')
      ?.scrollIntoView();
  else if (/^Arrow(Up|Down)$/.test(event.key) && target.matches('.number'))
    step('button.number', event.key === 'ArrowDown' ? 1 : -1);
  else if (control) {
    control.focus();
    control.click();
  } else return;
  event.preventDefault();
}

export function KeysDialog({ onClose }: { onClose(): void }): VNode {
  return (
    <Dialog title="Keys" onClose={onClose}>
      <dl class="keys">
        {HELP.map(([keys, what]) => (
          <div key={keys}>
            <dt>
              {keys.split(' ').map((key) => (
                <kbd key={key}>{key}</kbd>
              ))}
            </dt>
            <dd>{what}</dd>
          </div>
        ))}
      </dl>
    </Dialog>
  );
}
