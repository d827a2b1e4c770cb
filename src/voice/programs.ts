/** Records and plays through the system's own audio programs. */
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { execa } from 'execa';
import { HermesError } from '../base/errors.js';
import { lstatIfAny } from '../base/files.js';
import { MINUTE_MS } from '../base/text.js';
import type { VoiceSettings } from '../config/feature-settings.js';
import { findProgram } from '../process/find-program.js';
import { inShell } from '../process/shell.js';

/** Each is followed by the file. */
const RECORDERS = [
  ['pw-record', '--rate=16000', '--channels=1'],
  ['parecord', '--rate=16000', '--channels=1', '--file-format=wav'],
  ['arecord', '-q', '-f', 'S16_LE', '-r', '16000', '-c', '1'],
  ['rec', '-q', '-r', '16000', '-c', '1', '-b', '16'],
];
const PLAYERS = [
  ['afplay'],
  ['pw-play'],
  ['paplay'],
  ['aplay', '-q'],
  ['play', '-q'],
  ['ffplay', '-nodisp', '-autoexit', '-loglevel', 'error'],
];
const LONGEST_MS = 10 * MINUTE_MS;
const WAV_HEADER_BYTES = 44;

function commandFor(known: readonly string[][], own: string | undefined, key: string): string[] {
  const found = own ? [...inShell(`exec ${own} "$1"`), 'sh'] : known.find(([program = '']) => findProgram(program));
  if (found) return found;
  throw new HermesError('config', `None of ${known.map(([program]) => program).join(', ')} is installed.`, {
    hint: `Install SoX, or set voice.${key}.`,
  });
}

export const recorderOf = ({ recordCommand }: VoiceSettings): string[] =>
  commandFor(RECORDERS, recordCommand, 'record_command');
export const playerOf = ({ playCommand }: VoiceSettings): string[] => commandFor(PLAYERS, playCommand, 'play_command');

/** The file is deleted afterwards. `stop` ends the program as Ctrl+C would, which lets a recorder finish its file. */
async function runOnFile(command: readonly string[], stop: AbortSignal, input?: Buffer): Promise<Buffer> {
  const dir = fs.mkdtempSync(path.join(os.tmpdir(), 'hermes-voice-'));
  const [file, [program = '', ...args]] = [path.join(dir, 'audio.wav'), command];
  try {
    if (input) fs.writeFileSync(file, input);
    const options = {
      cancelSignal: stop,
      killSignal: 'SIGINT',
      timeout: LONGEST_MS,
      stdin: 'ignore',
      reject: false,
    } as const;
    const { failed, timedOut, stderr } = await execa(program, [...args, file], options);
    const isEmpty = (lstatIfAny(file)?.size ?? 0) <= WAV_HEADER_BYTES;
    if (isEmpty || (failed && !stop.aborted && !timedOut))
      throw new HermesError(
        'failed',
        `Nothing was ${input ? 'played' : 'recorded'}. ${stderr.trim().slice(-300)}`.trim(),
      );
    return fs.readFileSync(file);
  } finally {
    fs.rmSync(dir, { recursive: true, force: true });
  }
}

export const record = (settings: VoiceSettings, stop: AbortSignal): Promise<Buffer> =>
  runOnFile(recorderOf(settings), stop);

export async function play(settings: VoiceSettings, wav: Buffer, stop: AbortSignal): Promise<void> {
  await runOnFile(playerOf(settings), stop, wav);
}
