import type { Environment } from './environment.js';

export const REDACTED = '[REDACTED]';

export type Redact = (text: string) => string;

const SECRET_WORD = /(^|_)(KEYS?|PASS|PAT|AUTH|COOKIE|DSN|JWT|WEBHOOK)(_|$)|_PWD$/i;
const SECRET_ENDING = /(APIKEY|TOKEN|SECRETS?|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?)(_|\d*$)/i;
const GIT_NEEDS = /^(SSH_AUTH_SOCK|GIT_CONFIG_(COUNT|KEY_\d+|VALUE_\d+))$/;
const PLAIN_SETTING = /^WEBHOOK_(HOST|PORT|ENABLED|HOME_CHANNEL|TARGETS|ALLOWED_USERS|ALLOW_ALL_USERS)$/;

export function isSecretName(name: string): boolean {
  return !GIT_NEEDS.test(name) && !PLAIN_SETTING.test(name) && (SECRET_WORD.test(name) || SECRET_ENDING.test(name));
}

/** The values of the variables whose names say that they are secret, and the passwords in any others' URLs. */
export function secretsOf(variables: Environment): string[] {
  return Object.entries(variables).flatMap(([name, value]) =>
    value && isSecretName(name) ? [value] : (/:\/\/[^\s/:@]*:([^\s/]+)@/.exec(value ?? '')?.slice(1) ?? []),
  );
}

/** Hiding a dummy such as `test`, a word such as `postgres` or the path of a key file would only mangle code. */
export function isDistinctive(value: string): boolean {
  return value.length >= 8 && !/^([a-z]{1,15}|\d{1,11}|~?(\/[\w.-]{1,24}){2,})$/.test(value);
}

/** Longest first. Tools number and filter lines, so each line of a private key must be known on its own. */
function formsOf(secrets: readonly string[]): string[] {
  const forms = secrets
    .flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1), ...secret.split('\n')])
    .map((form) => form.trim())
    .filter((form) => isDistinctive(form) && !/^-----[^-]*-----$/.test(form));
  return [...new Set(forms)].sort((a, b) => b.length - a.length);
}

export function redactor(secrets: readonly string[]): Redact {
  const forms = formsOf(secrets);
  return (text) => forms.reduce((rest, secret) => rest.replaceAll(secret, REDACTED), text);
}

/** For text that comes in pieces. It holds back an end that may be the start of a secret. */
export function streamRedactor(secrets: readonly string[]): Redact {
  const [forms, redact] = [formsOf(secrets), redactor(secrets)];
  let held = '';
  return (piece) => {
    const text = redact(held + piece);
    let cut = Math.max(0, text.length - (forms[0]?.length ?? 0));
    while (cut < text.length && !forms.some((form) => form[0] === text[cut] && form.startsWith(text.slice(cut)))) cut++;
    held = text.slice(cut);
    return text.slice(0, cut);
  };
}

/** A copy of plain data with every string in it redacted. */
export function redactAll<T>(data: T, redact: Redact): T {
  return JSON.parse(JSON.stringify(data), (_key, value: unknown) =>
    typeof value === 'string' ? redact(value) : value,
  ) as T;
}
