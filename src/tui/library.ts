/** The terminal UI library, file by file: its index would also load a Markdown parser and image support. */
export { Editor } from '@earendil-works/pi-tui/dist/components/editor.js';
export { decodePrintableKey, isKeyRelease, matchesKey } from '@earendil-works/pi-tui/dist/keys.js';
export { ProcessTerminal } from '@earendil-works/pi-tui/dist/terminal.js';
export { TUI } from '@earendil-works/pi-tui/dist/tui.js';
export { truncateToWidth, visibleWidth, wrapTextWithAnsi } from '@earendil-works/pi-tui/dist/utils.js';
