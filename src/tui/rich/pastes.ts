export const [PASTE_START, PASTE_END] = ['\x1b[200~', '\x1b[201~'];

const SILENCE_MS = 3000;

/** Passes input on, but a paste only once it is whole. The library would search all of it again for each piece. */
export function gatheringPastes(passOn: (input: string) => void): (input: string) => void {
  let [held, tail, isOpen] = ['', '', false];
  let timer: NodeJS.Timeout | undefined;
  const take = (input: string): void => {
    clearTimeout(timer);
    const seen = tail + input;
    const [start, end] = [seen.lastIndexOf(PASTE_START), seen.lastIndexOf(PASTE_END)];
    if (start !== end) isOpen = start > end;
    tail = seen.slice(1 - PASTE_END.length);
    held += input;
    // One whose end was lost would swallow every key.
    if (isOpen) timer = setTimeout(() => take(PASTE_END), SILENCE_MS).unref();
    if (isOpen) return;
    const whole = held;
    held = '';
    passOn(whole);
  };
  return take;
}
