export const MAX_SPARES = 100;
export const MAX_PROMPT_BYTES = 8 * 1024 * 1024;
