/** What an interactive session needs of a terminal, whether that can move its cursor or not. */
export interface Choice {
  label: string;
  detail?: string;
}

export interface View {
  /** What is typed stays on the screen, so it is not printed again. */
  readonly echoes: boolean;
  /** For lines that are already safe. */
  print(lines: readonly string[]): void;
  /** Something that it shows has changed. */
  refresh(): void;
  pick?<T extends Choice>(title: string, choices: readonly T[], signal: AbortSignal): Promise<T | undefined>;
  /** Gives the terminal to another program while `work` runs. */
  lend?<T>(work: () => Promise<T>): Promise<T>;
  /** Another program has the terminal, and its Ctrl+C. */
  readonly isLent?: boolean;
  /** Something is being typed. */
  readonly hasDraft: boolean;
  /** What was typed and not sent. */
  readonly unsent: string[];
  close(): Promise<void>;
}

export interface Typed {
  text: string;
  /** It is a prompt, whatever it starts with. */
  isLiteral?: boolean;
  /** It waits for the running turn, whatever the busy mode. */
  isForLater?: boolean;
}

/** What the user can do through a view. */
export interface Controls {
  send(typed: Typed): void;
  /** Ctrl+C, with no draft to clear. */
  interrupt(): void;
  leave(how: 'asked' | 'closed'): void;
}
