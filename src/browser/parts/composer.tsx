import type { VNode } from 'preact';
import { useStored } from '../state/use-stored.js';
import { submitOnCtrlEnter, useSubmit } from './dialog.js';
import { Problem } from './states.js';

/** The draft is kept under `id` until `send` has returned. */
export function Composer({
  id,
  label,
  hint,
  send,
}: {
  id: string;
  label: string;
  hint?: string;
  send(text: string): Promise<unknown>;
}): VNode {
  const [text, setText] = useStored(`draft:${id}`, '');
  const { isBusy, error, submit } = useSubmit(async () => text.trim() && send(text).then(() => setText('')));
  return (
    <form class="composer" onSubmit={submit} onKeyDown={submitOnCtrlEnter}>
      <Problem text={error} />
      <textarea
        aria-label={label}
        placeholder={`${label}…`}
        rows={2}
        data-key="/"
        readOnly={isBusy}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
      />
      <div class="buttons">
        <span class="hint">{hint}</span>
        <button type="submit" disabled={!text.trim()} aria-busy={isBusy}>
          Send
        </button>
      </div>
    </form>
  );
}
