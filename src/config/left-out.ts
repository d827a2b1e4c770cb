/** What Hermes Agent has and we leave out on purpose. Whoever asks for one is told so. */
import { HermesError } from '../base/errors.js';

const NEEDS_ACCOUNT = 'it cannot be built and tested honestly without an account';
const OTHER_PRODUCT = "it belongs to another product's internals";

const LEFT_OUT = {
  portal: ['Signing in to Nous Portal', NEEDS_ACCOUNT, 'An API key works: `hermes setup --provider nous`.'],
  codex: [
    'Signing in to Codex with a ChatGPT account',
    NEEDS_ACCOUNT,
    'Use `--agent codex`, or `--provider openai` with a key.',
  ],
  daytona: ['The Daytona back end', NEEDS_ACCOUNT, 'Set terminal.backend to ssh or docker.'],
  modal: ['The Modal back end', NEEDS_ACCOUNT, 'Set terminal.backend to ssh or docker.'],
  flavours: [
    'Choosing a flavour, with its agents, users and panes,',
    OTHER_PRODUCT,
    'A profile does much the same: `hermes -p NAME`.',
  ],
} as const;

export function leftOut(what: keyof typeof LEFT_OUT, code: 'usage' | 'config' = 'usage'): HermesError {
  const [name, why, instead] = LEFT_OUT[what];
  return new HermesError(code, `${name} is left out, since ${why}. ${instead}`);
}
