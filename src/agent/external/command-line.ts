/** The placeholders in another agent's command. They are filled in one pass, so a prompt that holds one stays as it is. */

interface Values {
  /** Without its placeholder, the prompt goes on stdin. */
  prompt: string;
  session: string;
  /** An argument with `{git_folder}` is repeated for each. */
  gitFolders: readonly string[];
}

export const mentions = (
  words: readonly string[] | undefined,
  placeholder: 'prompt' | 'session' | 'model' | 'git_folder',
): boolean => words?.some((word) => word.includes(`{${placeholder}}`)) ?? false;

export function fillCommand(words: readonly string[], { prompt, session, gitFolders }: Values): string[] {
  const fill = (word: string, folder: string): string =>
    word.replace(/\{(prompt|session|git_folder)\}/g, (_, name: string, at: number) => {
      const value = name === 'prompt' ? prompt : name === 'session' ? session : folder;
      // What starts with a dash must not read as an option.
      return at === 0 && value.startsWith('-') ? ` ${value}` : value;
    });
  return words.flatMap((word) => (mentions([word], 'git_folder') ? gitFolders : ['']).map((one) => fill(word, one)));
}
