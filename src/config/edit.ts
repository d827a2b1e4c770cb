import fs from 'node:fs';
import path from 'node:path';
import { type Document, isAlias, isMap, isScalar, type Pair, parseDocument, YAMLMap } from 'yaml';
import { HermesError, messageOf } from '../base/errors.js';
import { lstatIfAny, readSettingsFile, realPath, unlessMissing, writeAtomically } from '../base/files.js';
import { privateFolder } from './home.js';

/** The text of a config file with these keys of its `model` section set, or removed where `undefined`. */
export function withModelSettings(file: string, values: Record<string, string | undefined>): string {
  return edited(file, (root, document) => setModel(root, document, values));
}

/** The text of a settings file with these keys set. */
export function withSettings(file: string, values: Record<string, unknown>): string {
  return edited(file, (root) => {
    for (const [name, value] of Object.entries(values)) root.set(pairNamed(root, name)?.key ?? name, value);
  });
}

function edited(file: string, edit: (root: YAMLMap, document: Document) => void): string {
  const source = readSettingsFile(file) ?? '';
  const document = parseDocument(source, { uniqueKeys: false, intAsBigInt: true, prettyErrors: false });
  const refuse = (offset: number, problem: string): HermesError =>
    new HermesError('config', `${file}:${source.slice(0, offset).split('\n').length}: ${problem}.`, {
      hint: 'Nothing was changed. Correct it and try again.',
    });
  const [syntax] = document.errors;
  if (syntax) throw refuse(syntax.pos[0], `not valid YAML: ${syntax.message}`);
  const contents: unknown = document.contents;
  if (!isMap(contents) && document.toJS() !== null) throw refuse(0, 'the file must be a mapping of settings');

  const root = isMap(contents) ? contents : new YAMLMap();
  if (isScalar(contents)) root.commentBefore = [contents.commentBefore, contents.comment].filter(Boolean).join('\n');
  Object.assign(document, { contents: root });
  edit(root, document);
  return document.toString({ lineWidth: 0, flowCollectionPadding: false, indentSeq: !/^- /m.test(source) });
}

function setModel(root: YAMLMap, document: Document, values: Record<string, string | undefined>): void {
  const old = pairNamed(root, 'model')?.value;
  // An alias gets a copy of its own: the anchor's other users must not change.
  const inherited = isAlias(old) ? old.resolve(document)?.clone() : old;
  const section = isMap(inherited) ? inherited : new YAMLMap();
  if (isAlias(old)) section.anchor = undefined;
  if (isScalar(old)) section.commentBefore = [old.commentBefore, old.comment].filter(Boolean).join('\n');
  root.set(pairNamed(root, 'model')?.key ?? 'model', section);

  for (const [name, value] of Object.entries(values)) {
    const pair = pairNamed(section, name);
    if (value !== undefined) section.set(pair?.key ?? name, value);
    else if (pair) removeKeepingComments(section, pair);
  }
}

/** Matches keys as loosely as the loader does, or an edit would leave one set twice. */
function pairNamed(map: YAMLMap, name: string): Pair | undefined {
  return map.items.find(({ key }) => String(key).trim().toLowerCase().replaceAll('-', '_') === name);
}

function removeKeepingComments(map: YAMLMap, pair: Pair): void {
  const comments = [pair.key, pair.value].flatMap((node) => (isScalar(node) ? [node.commentBefore, node.comment] : []));
  map.comment = [map.comment, ...comments].filter(Boolean).join('\n');
  map.items.splice(map.items.indexOf(pair), 1);
}

/** Every assignment is matched, so that a line inside another variable's quoted value is never taken for one. */
const ASSIGNMENT =
  /^([ \t]*(?:export[ \t]+)?)([\w.-]+)[ \t]*=[ \t]*(?:'[^']*'|"(?:\\"|[^"])*"|`[^`]*`|[^#\n]*?)(?=[ \t]*(?:#.*)?$)/gm;

/** The text of a `.env` file with one variable set. */
export function withVariable(file: string, name: string, value: string): string {
  const source = readSettingsFile(file) ?? '';
  const quote = /^[\w.:/+=@-]*$/.test(value) ? '' : ["'", '`'].find((mark) => !value.includes(mark));
  if (quote === undefined) throw new HermesError('usage', `The value of ${name} cannot be written to ${file}.`);
  const assignment = `${name}=${quote}${value}${quote}`;
  let found = false;
  const replaced = source.replace(ASSIGNMENT, (whole, lead: string, key: string) => {
    found ||= key === name;
    return key === name ? lead + assignment : whole;
  });
  return found ? replaced : `${source}${source === '' || source.endsWith('\n') ? '' : '\n'}${assignment}\n`;
}

/** Replaces a settings file, or the file that it links to. Line ends are kept, and so is the mode unless given. */
export function saveSettingsFile(file: string, text: string, mode?: number): void {
  try {
    const target = linkTarget(file);
    const old = unlessMissing(() => fs.readFileSync(target));
    const finalMode = mode ?? (lstatIfAny(target)?.mode ?? 0o600) & 0o777;
    privateFolder(path.dirname(target));
    const data = old?.includes('\r\n') ? text.replaceAll('\n', '\r\n') : text;
    writeAtomically(target, data, { mode: finalMode, durable: true });
    fs.chmodSync(target, finalMode);
  } catch (cause) {
    throw new HermesError('config', `Cannot write ${file}: ${messageOf(cause)}.`, { cause });
  }
}

/** `realPath` stops at a link whose target does not exist yet. */
function linkTarget(file: string): string {
  const real = realPath(file);
  if (!lstatIfAny(real)?.isSymbolicLink()) return real;
  return linkTarget(path.resolve(path.dirname(real), fs.readlinkSync(real)));
}
