/** Anyone's text as text, in Markdown, HTML and XML. */

export const inline = (text: string): string => text.replace(/\s+/g, ' ').replace(/[\\`*_[\]<>&#|~!$@:]/g, '\\$&');

/** In a fence longer than any inside it, so that nothing in the text becomes a link, an image or HTML. */
export function fenced(text: string): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  return `${'`'.repeat(longest + 1)}text\n${text}\n${'`'.repeat(longest + 1)}`;
}

export const escapeMarkup = (text: string): string =>
  text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
