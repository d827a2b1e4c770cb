/** Hands on whole lines, since a secret or a JSON record may come in two parts. A longer one than `limit` is broken up. */
export function lineReader(onLine: (line: string) => void, limit = 1 << 20): { add(text: string): void; end(): void } {
  let rest = '';
  const end = (): void => {
    if (rest) onLine(rest);
    rest = '';
  };
  return {
    add(text) {
      const [first = '', ...others] = text.split('\n');
      rest += first;
      for (const next of others) {
        onLine(rest.replace(/\r$/, ''));
        rest = next;
      }
      if (rest.length > limit) end();
    },
    end,
  };
}
