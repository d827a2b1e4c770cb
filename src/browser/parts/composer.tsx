import type { VNode } from 'preact';
import { useStored } from '../state/use-stored.js';
import { submitOnCtrlEnter, useSubmit } from './dialog.js';
import { ImageButtons, useImages } from './images.js';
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
  const images = useImages(id);
  const isReady = text.trim() !== '' && !images.isBusy;
  const { isBusy, error, submit } = useSubmit(async () => {
    if (!isReady) return;
    await send([text, ...images.markers].join('\n'));
    setText('');
    images.clear();
  });
  return (
    <form class="composer" onSubmit={submit} onKeyDown={submitOnCtrlEnter}>
      <Problem text={error ?? images.problem} />
      <textarea
        aria-label={label}
        placeholder={`${label}…`}
        rows={2}
        data-key="/"
        readOnly={isBusy}
        value={text}
        onPaste={images.onPaste}
        onInput={(event) => setText(event.currentTarget.value)}
      />
      <div class="buttons">
        <span class="hint">{hint}</span>
        <ImageButtons images={images} />
        <button type="submit" disabled={!isReady} aria-busy={isBusy}>
          Send
        </button>
      </div>
    </form>
  );
}
