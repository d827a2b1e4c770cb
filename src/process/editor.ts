/** Which editor is the user's, and how a file or a folder is handed to it. */

/** As in git, the setting is a shell command, such as `code --wait`. */
export const chosenEditor = (): string | undefined => process.env.VISUAL || process.env.EDITOR || undefined;

/** The path is an argument, so no shell reads it. */
export const editorCommand = (editor: string, target: string): [string, ...string[]] => [
  '/bin/sh',
  '-c',
  `${editor} "$1"`,
  'sh',
  target,
];
