/** How other coding agents are started. A prompt goes on stdin or as one argument, and no shell sees it. */
import fs from 'node:fs';
import path from 'node:path';
import { HermesError } from '../../base/errors.js';
import type { Settings } from '../../config/settings.js';
import { mentions } from './command-line.js';
import { READERS, type Reader } from './readers.js';

export const BUILT_IN = 'hermes';

export interface ExternalAgent {
  name: string;
  /** With placeholders, which `command-line.ts` fills in. */
  headless: readonly string[];
  /** In place of `headless`, to carry on with a conversation. */
  resume?: readonly string[];
  interactive?: readonly string[];
  /** Without one, all that it prints is its answer. */
  reader?: Reader;
  /** `headless` speaks the Agent Client Protocol, and asks us before it acts. With `yolo` the answer is always yes. */
  acp?: { yolo: boolean };
}

interface Preset {
  headless: string[];
  /** Headless, nobody can approve. These let it edit its folder, and no more. */
  editing?: string[];
  yolo?: string[];
  /** Goes last. */
  resume: string[];
}

/** Claude Code will not skip its questions as root, unless the user has told it that it is contained. It does take rules. */
const claudeYolo = (): string[] =>
  process.getuid?.() === 0 && process.env.IS_SANDBOX !== '1'
    ? ['--permission-mode', 'acceptEdits', '--allowedTools=Bash,Read,Edit,Write,NotebookEdit,WebFetch,WebSearch']
    : ['--dangerously-skip-permissions'];

const PRESETS: Record<keyof typeof READERS, Preset> = {
  claude: {
    headless: ['-p', '--output-format', 'stream-json', '--verbose'],
    editing: ['--permission-mode', 'acceptEdits'],
    get yolo() {
      return claudeYolo();
    },
    resume: ['--resume', '{session}'],
  },
  codex: {
    headless: ['exec', '--json'],
    editing: ['--sandbox', 'workspace-write', '--add-dir={git_folder}'],
    yolo: ['--dangerously-bypass-approvals-and-sandbox'],
    resume: ['resume', '{session}'],
  },
  gemini: {
    // Every tree is a new folder, and in one that it does not trust it ignores the approval mode.
    headless: ['--output-format', 'stream-json', '--skip-trust'],
    editing: ['--approval-mode', 'auto_edit'],
    yolo: ['--approval-mode', 'yolo'],
    resume: ['--resume', '{session}'],
  },
  opencode: { headless: ['run', '--format', 'json'], yolo: ['--auto'], resume: ['--session', '{session}'] },
  pi: { headless: ['-p', '--mode', 'json'], resume: ['--session', '{session}'] },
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
    const { acp, command = acp ?? [], resume, interactive } = own;
    const takesModel = [command, resume, interactive].some((words) => mentions(words, 'model'));
    if (takesModel !== (model !== undefined)) {
      throw new HermesError(
        'usage',
        `The agent ${name} ${takesModel ? 'needs a model' : 'has no {model} in its command, so it takes no model'}.`,
      );
    }
    if (mentions(resume, 'session') && !mentions(command, 'session') && !reader) {
      throw new HermesError('config', `The agent ${name} has {session} in \`resume\`, but is never given one.`, {
        hint: 'Put {session} in its `command` too, where it stands for a new UUID.',
      });
    }
    const filled = (word: string): string => word.replaceAll('{model}', () => model ?? '');
    return {
      name,
      headless: command.map(filled),
      resume: resume?.map(filled),
      interactive: interactive?.map(filled),
      reader,
      acp: acp && { yolo: yolo === true },
    };
  }
  if (!isPreset(name)) {
    throw new HermesError('usage', `There is no agent "${given}".`, {
      hint: `Use one of ${agentNames(settings).join(', ')}, or add it under \`agents\` in config.yaml.`,
    });
  }
  const preset = PRESETS[name];
  const chosen = [...(model ? ['--model', model] : []), ...((yolo && preset.yolo) || [])];
  const headless = [name, ...preset.headless, ...chosen, ...((!yolo && preset.editing) || [])];
  return { name, headless, resume: [...headless, ...preset.resume], interactive: [name, ...chosen], reader };
}

/** So that no tree is made for a program that cannot start. A path is relative to the tree, and is not looked for. */
export function checkInstalled({ name }: ExternalAgent, [program = '']: readonly string[]): void {
  const folders = (process.env.PATH ?? '').split(':');
  if (program.includes('/') || folders.some((dir) => fs.existsSync(path.join(dir, program)))) return;
  throw new HermesError('not-found', `The agent ${name} needs the program ${program}, which is not on the PATH.`);
}
