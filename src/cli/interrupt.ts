export const INTERRUPTED = 130;

export class Interrupted extends Error {
  constructor() {
    super('Interrupted.');
  }
}

export interface Interrupts {
  signal: AbortSignal;
  /** While set, signals go to this instead. */
  divert(handler: ((signal: NodeJS.Signals) => void) | undefined): void;
  /** From then on they go to a program that has our terminal, which sends it its keys' signals itself. */
  passTo(kill: (signal: NodeJS.Signals) => void): void;
}

/** The first signal asks for a clean stop. A second Ctrl+C leaves at once, and the next run settles what is left. */
export function watchInterrupts(): Interrupts {
  const controller = new AbortController();
  let diverted: ((signal: NodeJS.Signals) => void) | undefined;
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const) {
    process.on(name, () => {
      if (diverted) diverted(name);
      else if (!controller.signal.aborted) controller.abort(new Interrupted());
      else if (name === 'SIGINT') process.exit(INTERRUPTED);
    });
  }
  return {
    signal: controller.signal,
    divert(handler) {
      diverted = handler;
    },
    passTo(kill) {
      diverted = (name) => (process.stdin.isTTY && /SIGINT|SIGQUIT/.test(name) ? undefined : kill(name));
    },
  };
}
