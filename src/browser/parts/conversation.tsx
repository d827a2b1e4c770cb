import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { elapsed, printable } from '../../base/text.js';
import { CHECK, type Entry, type Step } from './entries.js';
import { Icon } from './icon.js';
import { firstLine } from './lane-facts.js';
import { Prose } from './prose.js';

const PAGE = 300;
const LONG_PROMPT = 1500;
const NEAR_END_PX = 60;

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are a terminal's colours and cursor moves.
const TERMINAL_CODES = /\x1b\[[0-?]*[ -/]*[@-~]/g;

export const Output = ({ text }: { text: string }): VNode => (
  <pre class="output">{printable(text.replace(TERMINAL_CODES, '')).trimEnd()}</pre>
);

/** What is inside is drawn only once it is open. */
function Folded({
  summary,
  startsOpen = false,
  children,
}: {
  summary: ComponentChildren;
  startsOpen?: boolean;
  children: ComponentChildren;
}): VNode {
  const [isOpen = startsOpen, setOpen] = useState<boolean>();
  return (
    <details class="step" open={isOpen} onToggle={({ currentTarget: { open } }) => open !== isOpen && setOpen(open)}>
      <summary>
        <Icon name="fold" />
        {summary}
      </summary>
      {isOpen && children}
    </details>
  );
}

function StepEntry({ step: { id, name, subject, state, output, tookMs } }: { step: Step }): VNode {
  const summary = (
    <>
      <span class="name">{name}</span>
      <span class="subject">{printable(firstLine(subject))}</span>
      {tookMs !== undefined && tookMs >= 1000 && <span class="hint">{elapsed(tookMs)}</span>}
      {state === 'running' && <span class="dot busy" role="img" aria-label="running" />}
      {(state === 'passed' || state === 'failed') && (
        <span class={state === 'passed' ? 'good' : 'bad'} role="img" aria-label={state}>
          <Icon name={state} />
        </span>
      )}
    </>
  );
  return (
    <Folded summary={summary} startsOpen={id === CHECK && state === 'running'}>
      <Output text={name === 'terminal' ? `$ ${subject}\n${output}` : output || subject || 'No output.'} />
    </Folded>
  );
}

function elementOf(entry: Entry): VNode {
  switch (entry.kind) {
    case 'user':
      if (entry.text.length <= LONG_PROMPT) return <div class="told">{printable(entry.text)}</div>;
      return (
        <div class="told">
          {printable(entry.text.slice(0, LONG_PROMPT / 2))}…<Folded summary="All of it">{printable(entry.text)}</Folded>
        </div>
      );
    case 'agent':
      return <Prose text={entry.text} />;
    case 'reasoning':
      return (
        <Folded summary={<span class="name">reasoning</span>}>
          <Output text={entry.text} />
        </Folded>
      );
    case 'output':
      return <Output text={entry.text} />;
    case 'note':
      return <p class={`note ${entry.tone ?? ''}`}>{printable(entry.text)}</p>;
    case 'step':
      return <StepEntry step={entry} />;
  }
}

const EntryView = ({ entry }: { entry: Entry }): VNode => useMemo(() => elementOf(entry), [entry]);

/** It stays at its end as that grows, unless the reader has scrolled away. */
export function Conversation({
  entries,
  children,
}: {
  entries: readonly Entry[];
  children?: ComponentChildren;
}): VNode {
  const [box, isAtEnd, [shown, setShown]] = [useRef<HTMLElement>(null), useRef(true), useState(PAGE)];
  const first = Math.max(0, entries.length - shown);
  useLayoutEffect(() => {
    if (isAtEnd.current) box.current?.scrollTo({ top: box.current.scrollHeight });
  });
  const onScroll = ({
    currentTarget: { scrollHeight, scrollTop, clientHeight },
  }: {
    currentTarget: HTMLElement;
  }): void => {
    isAtEnd.current = scrollHeight - scrollTop - clientHeight < NEAR_END_PX;
  };
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, which has to work by keyboard too.
    <section class="conversation scroll" aria-label="Conversation" tabIndex={0} ref={box} onScroll={onScroll}>
      {first > 0 && (
        <button type="button" onClick={() => setShown(shown + PAGE)}>
          Show earlier
        </button>
      )}
      {entries.slice(first).map((entry, at) => (
        <EntryView key={first + at} entry={entry} />
      ))}
      {children}
    </section>
  );
}
