/** The terminal UI library, file by file: its index would also load a Markdown parser and image support. */
import { stripVTControlCharacters } from 'node:util';
import { visibleWidth as measure } from '@earendil-works/pi-tui/dist/utils.js';

export { Editor } from '@earendil-works/pi-tui/dist/components/editor.js';
export { decodePrintableKey, isKeyRelease, matchesKey } from '@earendil-works/pi-tui/dist/keys.js';
export { StdinBuffer } from '@earendil-works/pi-tui/dist/stdin-buffer.js';
export { ProcessTerminal } from '@earendil-works/pi-tui/dist/terminal.js';
export { TUI } from '@earendil-works/pi-tui/dist/tui.js';
export { truncateToWidth, wrapTextWithAnsi } from '@earendil-works/pi-tui/dist/utils.js';

/** The dock's own glyphs take one cell each. Most of its lines have no others, and so need no segmenting. */
export const visibleWidth = (line: string): number => measure(stripVTControlCharacters(line).replace(/[─·❯█░…]/g, '-'));
