/** What completion needs to know of a command. */
export interface CommandOutline {
  /** One word or two, in lower case. */
  name: string;
  args?: string;
  does: string;
  /** Offered as completions. */
  choices?: readonly string[];
}
