/** How other coding agents are started. A prompt goes on stdin or as one argument, and no shell sees it. */
import fs from 'node:fs';
import path from 'node:path';
import { HermesError } from '../../base/errors.js';
import type { Settings } from '../../config/settings.js';
import { READERS, type Reader } from './readers.js';

export const BUILT_IN = 'hermes';

export interface ExternalAgent {
  name: string;
  /** `{prompt}` stands for the prompt. Without it, the prompt goes on stdin. */
  headless: readonly string[];
  interactive?: readonly string[];
  /** Without one, all that it prints is its answer. */
  reader?: Reader;
}

interface Preset {
  headless: string[];
  /** Headless, nobody can approve. These let it edit its folder, and no more. */
  editing?: string[];
  yolo?: string[];
}

const PRESETS: Record<keyof typeof READERS, Preset> = {
  claude: {
    headless: ['-p', '--output-format', 'stream-json', '--verbose'],
    editing: ['--permission-mode', 'acceptEdits'],
    yolo: ['--dangerously-skip-permissions'],
  },
  codex: {
    headless: ['exec', '--json'],
    editing: ['--sandbox', 'workspace-write'],
    yolo: ['--dangerously-bypass-approvals-and-sandbox'],
  },
  gemini: {
    // Every tree is a new folder, and in one that it does not trust it ignores the approval mode.
    headless: ['--output-format', 'stream-json', '--skip-trust'],
    editing: ['--approval-mode', 'auto_edit'],
    yolo: ['--approval-mode', 'yolo'],
  },
  opencode: { headless: ['run', '--format', 'json'], yolo: ['--auto'] },
  pi: { headless: ['-p', '--mode', 'json'] },
};

const isPreset = (name: string): name is keyof typeof PRESETS => Object.hasOwn(PRESETS, name);

export const agentNames = ({ agents }: Settings): string[] => [
  ...new Set([BUILT_IN, ...Object.keys(PRESETS), ...agents.keys()]),
];

/** One in the config wins over a preset, and is read as that preset's output is. */
export function findAgent(
  given: string,
  settings: Settings,
  { model, yolo }: { model?: string; yolo?: boolean },
): ExternalAgent {
  const name = given.toLowerCase();
  const own = settings.agents.get(name);
  const reader = isPreset(name) ? READERS[name] : undefined;
  if (own) {
    const takesModel = [...own.command, ...(own.interactive ?? [])].some((word) => word.includes('{model}'));
    if (takesModel !== (model !== undefined)) {
      throw new HermesError(
        'usage',
        `The agent ${name} ${takesModel ? 'needs a model' : 'has no {model} in its command, so it takes no model'}.`,
      );
    }
    const filled = (word: string): string => word.replaceAll('{model}', () => model ?? '');
    return { name, headless: own.command.map(filled), interactive: own.interactive?.map(filled), reader };
  }
  if (!isPreset(name)) {
    throw new HermesError('usage', `There is no agent "${given}".`, {
      hint: `Use one of ${agentNames(settings).join(', ')}, or add it under \`agents\` in config.yaml.`,
    });
  }
  const preset = PRESETS[name];
  const chosen = [...(model ? ['--model', model] : []), ...((yolo && preset.yolo) || [])];
  const headless = [name, ...preset.headless, ...chosen, ...((!yolo && preset.editing) || [])];
  return { name, headless, interactive: [name, ...chosen], reader };
}

/** So that no tree is made for a program that cannot start. A path is relative to the tree, and is not looked for. */
export function checkInstalled({ name }: ExternalAgent, [program = '']: readonly string[]): void {
  const folders = (process.env.PATH ?? '').split(':');
  if (program.includes('/') || folders.some((dir) => fs.existsSync(path.join(dir, program)))) return;
  throw new HermesError('not-found', `The agent ${name} needs the program ${program}, which is not on the PATH.`);
}
