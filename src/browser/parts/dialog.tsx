import type { ComponentChildren, VNode } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';

interface DialogProps {
  title: string;
  /** The main button. The dialog closes once `run` has returned, and shows what that throws. */
  submit?: { label: string; isDisabled?: boolean; run(): Promise<unknown> };
  onClose(): void;
  children: ComponentChildren;
}

export function submitOnCtrlEnter(event: KeyboardEvent): void {
  if (event.key !== 'Enter' || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  (event.currentTarget as HTMLFormElement).requestSubmit();
}

/** For a form: `submit` does the work once at a time, and `error` is how it last failed. */
export function useSubmit(run: () => Promise<unknown>): {
  isBusy: boolean;
  error?: string;
  submit(event: Event): void;
} {
  const [state, setState] = useState<{ isBusy: boolean; error?: string }>({ isBusy: false });
  const isRunning = useRef(false);
  const submit = async (event: Event): Promise<void> => {
    event.preventDefault();
    if (isRunning.current) return;
    isRunning.current = true;
    setState({ isBusy: true });
    const error = await run().then(
      () => undefined,
      ({ message }: Error) => message,
    );
    isRunning.current = false;
    setState({ isBusy: false, error });
  };
  return { ...state, submit };
}

export function Dialog({ title, submit: main, onClose, children }: DialogProps): VNode {
  const [dialog, id] = [useRef<HTMLDialogElement>(null), useId()];
  const close = (): void => dialog.current?.close();
  const { isBusy, error, submit } = useSubmit(async () => main && !main.isDisabled && main.run().then(close));
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={onClose}>
      <form onSubmit={submit} onKeyDown={submitOnCtrlEnter}>
        <h2 id={id}>{title}</h2>
        {children}
        {error && (
          <p class="problem" role="alert">
            {error}
          </p>
        )}
        <div class="buttons">
          <button type="button" onClick={close}>
            {main ? 'Cancel' : 'Close'}
          </button>
          {main && (
            <button type="submit" class="primary" disabled={main.isDisabled} aria-busy={isBusy}>
              {main.label}
            </button>
          )}
        </div>
      </form>
    </dialog>
  );
}
