/** Reads the system's clipboard, which a terminal passes on only if it holds text. */
import { execa } from 'execa';
import { HermesError } from '../../base/errors.js';
import { MB } from '../../base/text.js';
import { findProgram } from '../../process/find-program.js';

const READERS = [
  {
    program: 'osascript',
    isUsable: () => process.platform === 'darwin',
    image: ['-e', 'the clipboard as «class PNGf»'],
    text: ['-e', 'the clipboard as text'],
  },
  {
    program: 'wl-paste',
    isUsable: () => process.env.WAYLAND_DISPLAY,
    image: ['--type', 'image/png'],
    text: ['--no-newline', '--type', 'text'],
  },
  {
    program: 'xclip',
    isUsable: () => process.env.DISPLAY,
    image: ['-selection', 'clipboard', '-target', 'image/png', '-out'],
    text: ['-selection', 'clipboard', '-out'],
  },
];

const PNG = Buffer.from('\x89PNG', 'latin1');

/** Empty if it holds nothing of that kind. */
export async function readClipboard(kind: 'image' | 'text'): Promise<Buffer> {
  const reader = READERS.find(({ program, isUsable }) => isUsable() && findProgram(program));
  if (!reader)
    throw new HermesError('not-found', 'The clipboard cannot be read here.', {
      hint: 'That needs a desktop, and on Linux wl-paste or xclip. /img FILE attaches a file.',
    });
  const options = { encoding: 'buffer', timeout: 5000, maxBuffer: 64 * MB, stdin: 'ignore', reject: false } as const;
  const { failed, stdout } = await execa(reader.program, reader[kind], options);
  const printed = Buffer.from(failed ? [] : stdout);
  if (kind === 'text') return printed;
  const bytes =
    reader.program === 'osascript' ? Buffer.from(/PNGf([\dA-F]*)/.exec(String(printed))?.[1] ?? '', 'hex') : printed;
  return bytes.subarray(0, PNG.length).equals(PNG) ? bytes : Buffer.alloc(0);
}
