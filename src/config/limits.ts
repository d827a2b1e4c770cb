/** These limits are kept apart from the schema, so that code can use them without loading the validator. */

export const MAX_SPARES = 100;
export const MAX_PROMPT_BYTES = 8 * 1024 * 1024;
export const CONTEXT_FILE_CHARS = 32 * 1024;
export const MAX_SKILL_CHARS = 100_000;
