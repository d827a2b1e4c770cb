import manifest from '../../package.json' with { type: 'json' };
import { realPath } from '../base/files.js';
import type { Program } from '../gateway/control.js';

export const thisProgram = (): Program => ({ version: manifest.version, cli: realPath(process.argv[1] ?? '') });
